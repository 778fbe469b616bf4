//! Rules for single classes. They are lists, so they stand beside [`NmsParams`], which is `Copy`.

use std::sync::Arc;

use codelets::nms::{NO_CLASS, Real};
use poplar_sim::{Result, require};

use super::params::NmsParams;
use super::shape::{Classes, Shape};

/// Which classes have candidates, and from what score. The default lets every class through.
///
/// It applies after [`best_class`](NmsParams::best_class), so a box whose best class is filtered
/// out is not reported as its runner-up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClassFilter {
    /// If there is a list, other classes have no candidates.
    pub only: Option<Vec<i32>>,
    /// A threshold for each class, from 0. A score must be above it as well as above
    /// [`score_threshold`](NmsParams::score_threshold), also after any decay.
    pub thresholds: Option<Vec<f64>>,
}

/// Parameters and a class filter. Any call that takes these also takes [`NmsParams`] alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NmsSettings {
    /// What to pick.
    pub params: NmsParams,
    /// From which classes.
    pub filter: ClassFilter,
}

impl NmsParams {
    /// These parameters, for the classes that pass a filter.
    ///
    /// ```
    /// use ndarray::array;
    /// use popnn::nms::{ClassFilter, NmsParams, Suppressor};
    ///
    /// let boxes = array![[0., 0., 10., 10.], [30., 30., 40., 40f32]];
    /// let scores = array![[0.9, 0.6], [0.2, 0.4]];
    ///
    /// let params = NmsParams { best_class: true, ..NmsParams::default() };
    /// let filter = ClassFilter { only: Some(vec![1]), ..ClassFilter::default() };
    /// let kept = Suppressor::new(params.filtered(filter))?.filter(boxes.view(), scores.view())?;
    /// assert_eq!((kept.len(), kept[0].index), (1, 1));
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    pub fn filtered(self, filter: ClassFilter) -> NmsSettings {
        NmsSettings {
            params: self,
            filter,
        }
    }
}

impl From<NmsParams> for NmsSettings {
    fn from(params: NmsParams) -> Self {
        params.filtered(ClassFilter::default())
    }
}

/// What NMS takes as its settings: [`NmsParams`] alone, or [`NmsSettings`].
pub trait ToSettings {
    /// The parameters, with any filter.
    fn to_settings(&self) -> NmsSettings;
}

impl ToSettings for NmsParams {
    fn to_settings(&self) -> NmsSettings {
        (*self).into()
    }
}

impl ToSettings for NmsSettings {
    fn to_settings(&self) -> NmsSettings {
        self.clone()
    }
}

impl<T: ToSettings> ToSettings for &T {
    fn to_settings(&self) -> NmsSettings {
        T::to_settings(self)
    }
}

impl NmsSettings {
    pub(super) fn check(&self) -> Result<()> {
        self.params.check()?;
        let thresholds = self.filter.thresholds.as_deref().unwrap_or_default();
        let spoilt = thresholds.iter().position(|threshold| threshold.is_nan());
        require!(
            spoilt.is_none(),
            "nms",
            "the threshold of class {} is NaN",
            spoilt.unwrap_or(0)
        );
        Ok(())
    }
}

impl ClassFilter {
    pub(super) fn has_rules(&self) -> bool {
        self.only.is_some() || self.thresholds.is_some()
    }

    /// Checks that it names the classes that there are.
    pub(super) fn check_against(&self, classes: Classes) -> Result<()> {
        let count = match classes {
            Classes::Multi(count) => count,
            Classes::Given => {
                let is_empty = self.thresholds.as_ref().is_some_and(Vec::is_empty);
                require!(!is_empty, "nms", "the list of class thresholds is empty");
                return Ok(());
            }
            Classes::None => {
                require!(
                    !self.has_rules(),
                    "nms",
                    "a filter or thresholds by class need classes: give each box's class, or a \
                     score for each class"
                );
                return Ok(());
            }
        };

        let thresholds = self.thresholds.as_ref().map_or(count, Vec::len);
        require!(
            thresholds == count,
            "nms",
            "there are {thresholds} class thresholds for {count} classes"
        );
        for &class in self.only.iter().flatten() {
            require!(
                usize::try_from(class).is_ok_and(|class| class < count),
                "nms",
                "the class filter names class {class}, but there are {count} classes, from 0"
            );
        }
        Ok(())
    }

    /// What each class's candidates are above, or nothing if `least` is all that they must be.
    /// Where the classes are known beforehand, one that is left out gets +∞.
    pub(super) fn thresholds_by_class<P: Real>(&self, least: f64, shape: Shape) -> Arc<[P]> {
        let mut thresholds = self.thresholds.clone().unwrap_or_default();
        if let (Some(only), Classes::Multi(count)) = (&self.only, shape.classes) {
            let given = std::mem::replace(&mut thresholds, vec![f64::INFINITY; count]);
            for class in only.iter().map(|&class| class as usize) {
                thresholds[class] = given.get(class).copied().unwrap_or(least);
            }
        }
        let in_force = |&threshold: &f64| P::nearest(threshold.max(least));
        thresholds.iter().map(in_force).collect()
    }

    /// The only classes that have candidates, in rising order, if boxes are given theirs.
    pub(super) fn only_given(&self, shape: Shape) -> Arc<[i32]> {
        let Some(only) = self.only.as_ref().filter(|_| shape.has_class_input()) else {
            return Arc::default();
        };
        // An empty list would let all through, so it always has the class that no box may have.
        let mut only = [only, &[NO_CLASS][..]].concat();
        only.sort_unstable();
        only.into()
    }

    /// The most elements of its tables, for inputs of a shape.
    pub(super) fn table_len(&self, shape: &Shape) -> usize {
        match shape.classes {
            Classes::Multi(count) if self.has_rules() => count,
            _ => self.only.iter().flatten().count() + self.thresholds.iter().flatten().count(),
        }
    }
}

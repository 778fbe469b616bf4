//! A plain non-maximum suppression, random scenes for it, and the same scenes run on a device.

mod graph;
mod polygons;
mod reference;
mod scene;

pub use self::graph::{NmsRun, run, run_with, shape_of};
pub use self::polygons::shared_area;
pub use self::reference::Textbook;
pub use self::scene::{Scene, bits};

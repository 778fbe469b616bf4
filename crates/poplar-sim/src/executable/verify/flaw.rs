//! The ways in which an executable can be unsound. Each has a test that provokes it.

macro_rules! flaws {
    ($($flaw:ident: $reason:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Flaw {
            $($flaw,)*
        }

        impl Flaw {
            #[cfg(test)]
            pub(super) const ALL: &[Self] = &[$(Self::$flaw,)*];

            pub(super) fn reason(self) -> &'static str {
                match self {
                    $(Self::$flaw => $reason,)*
                }
            }
        }
    };
}

flaws! {
    BufferOutsideArena: "a buffer leaves the arena",
    MisalignedBuffer: "a buffer is misaligned",
    BuffersShareMemory: "two buffers in use share memory",
    BadLoan: "a port lends a variable that it cannot",
    WritesLoan: "a step writes the caller's input",
    NoSuchEntry: "a call names a codelet, slot or strip that does not exist",
    NoSuchBuffer: "an access names a buffer that does not exist",
    MisusedHostArray: "the host's array is used where it is absent, or the wrong way",
    WrongType: "an access or a buffer has the wrong element size",
    OutOfBounds: "an access leaves its buffer",
    Overlap: "a write overlaps another access",
    EmptyMove: "a move is empty",
    EmptyFieldHasAddress: "an empty field has an address",
    MisnumberedRows: "a list's rows are misnumbered",
    ScratchHasBuffer: "a scratch field names a buffer",
    ScratchOverlap: "scratch fields overlap",
    OutsideScratch: "a field leaves the scratch",
    BadChunks: "the chunks do not cover the phase",
}

pub(super) fn ensure(holds: bool, otherwise: Flaw) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(otherwise) }
}

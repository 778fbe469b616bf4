//! The manual's step-by-step pages, each as one program with its own test.

#[expect(dead_code, reason = "its `main` would write a file")]
mod tutorial {
    include!(concat!(env!("OUT_DIR"), "/tutorial.rs"));
}

#[expect(unreachable_pub, reason = "the page writes it as a library")]
mod adding_an_operation {
    include!(concat!(env!("OUT_DIR"), "/adding-an-operation.rs"));
}

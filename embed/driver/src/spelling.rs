//! The names that flags and keyword arguments give the choices among a model's settings.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::program::Specialize;
use crate::variant::Backend;

impl Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Jit => "jit",
            Self::Interp => "interp",
            #[cfg(feature = "mlir")]
            Self::Mlir => "mlir",
        })
    }
}

impl FromStr for Backend {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let choices = [
            Self::Jit,
            Self::Interp,
            #[cfg(feature = "mlir")]
            Self::Mlir,
        ];
        choose("backend", name, &choices)
    }
}

impl Display for Specialize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Off => "off",
            Self::Background => "background",
            Self::Eager => "eager",
        })
    }
}

impl FromStr for Specialize {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        choose("specialize", name, &[Self::Off, Self::Background, Self::Eager])
    }
}

fn choose<T: Copy + Display>(setting: &str, name: &str, choices: &[T]) -> Result<T, String> {
    let names: Vec<_> = choices.iter().map(T::to_string).collect();
    match names.iter().position(|known| known == name) {
        Some(position) => Ok(choices[position]),
        None => Err(crate::abridge(format!("{setting} must be one of {names:?}, not {name:?}"))),
    }
}

//! The places where code may fail, and how the number of one becomes an error message.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tenon_ir::{ElementType, Loc, format_message};
use tenon_runtime::exec::Failure;
use tenon_runtime::host::RunError;

/// What a routine that runs a region returns when it fails by itself. 0 is success.
const ROUTINE_FAILED: usize = 1;
/// The number of a function's first site.
const FIRST_SITE: usize = ROUTINE_FAILED + 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Site {
    loc: Loc,
    /// `None` where a routine is called, which gives its own reason.
    check: Option<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Check {
    message: Arc<str>,
    /// The types of the scalars that the message shows.
    shown: Vec<ElementType>,
}

/// The sites of one native function, with those of the functions that it runs.
///
/// Each function numbers its own from the start, so that equal regions at different places in a
/// model are equal code. Its caller adds an offset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sites(Vec<Site>);

impl Sites {
    /// Adds the call of a routine, and gives the site's number.
    pub fn add_call(&mut self, loc: &Loc) -> usize {
        self.add(Site { loc: loc.clone(), check: None })
    }

    /// Adds a check of the code's own, and gives the site's number.
    pub fn add_check(&mut self, loc: &Loc, message: Arc<str>, shown: Vec<ElementType>) -> usize {
        self.add(Site { loc: loc.clone(), check: Some(Check { message, shown }) })
    }

    /// Adds a call that runs a function with these sites. Gives the offset that turns what the call
    /// returns into the number of a site here.
    pub fn add_region(&mut self, loc: &Loc, region: Self) -> usize {
        let call = self.add_call(loc);
        self.0.extend(region.0);
        call - ROUTINE_FAILED
    }

    /// Whether the function cannot fail.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[cold]
    pub fn explain(&self, failure: Failure) -> RunError {
        let Failure { site, error, details } = failure;
        // A run that refuses its arguments has reached no site.
        let site = site.checked_sub(FIRST_SITE).map(|index| &self.0[index]);
        let error = match site.and_then(|site| site.check.as_ref()) {
            Some(Check { message, shown }) => {
                let values = shown.iter().zip(details).map(|(element, bits)| element.decode(bits));
                RunError::Failed(format_message(message, values))
            }
            None => error.expect("a routine that fails says why"),
        };
        match site {
            Some(site) => error.map_message(|message| site.loc.describe(message)),
            None => error,
        }
    }

    fn add(&mut self, site: Site) -> usize {
        self.0.push(site);
        FIRST_SITE + self.0.len() - 1
    }
}

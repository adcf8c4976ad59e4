//! Respells a pattern of RE2 for `regex-syntax`.
//!
//! The two agree on operators, but not on atoms. In RE2, `\d`, `\s`, `\w` and `\b` know only ASCII;
//! `\<`, a stray `{`, and `[`, `&&` or `--` in a class are plain characters; and there are `\C`,
//! `\Q..\E` and octal escapes. So every literal is written out as its code point.
//!
//! ```text
//! [\w&&]{,2}\<      [[0-9A-Za-z_]\x{26}\x{26}]\x{7b}\x{2c}2\x{7d}\x{3c}
//! ```

/// The highest count of a repetition.
const MAX_REPEATS: u32 = 1000;

type Result<T = ()> = std::result::Result<T, &'static str>;

pub fn translate(pattern: &str) -> Result<String> {
    let mut translator = Translator { rest: pattern, output: String::new(), open_groups: 0 };
    while let Some(character) = translator.next() {
        translator.item(character)?;
    }
    if translator.open_groups > 0 {
        return Err("a ) is missing");
    }
    Ok(translator.output)
}

struct Translator<'p> {
    rest: &'p str,
    output: String,
    open_groups: usize,
}

impl<'p> Translator<'p> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let first = characters.next();
        self.rest = characters.as_str();
        first
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Takes at most `most` characters, for as long as `accept` does. It takes only ASCII.
    fn take_while(&mut self, most: usize, accept: impl Fn(u8) -> bool) -> &'p str {
        let len = self.rest.bytes().take(most).take_while(|&byte| accept(byte)).count();
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }

    fn item(&mut self, first: char) -> Result {
        match first {
            '.' | '^' | '$' | '|' | '*' | '+' | '?' => self.output.push(first),
            '(' => self.group()?,
            ')' => {
                self.open_groups = self.open_groups.checked_sub(1).ok_or("a ) closes no group")?;
                self.output.push(')');
            }
            '{' => self.repetition()?,
            '[' => self.class()?,
            '\\' => self.escape()?,
            literal => self.literal(literal),
        }
        Ok(())
    }

    fn literal(&mut self, character: char) {
        if character.is_ascii_alphanumeric() {
            self.output.push(character);
        } else {
            self.output += &format!(r"\x{{{:x}}}", u32::from(character));
        }
    }

    fn group(&mut self) -> Result {
        if self.eat("?P<") || self.eat("?<") {
            // A rewrite knows groups only by their numbers.
            let name =
                self.take_while(usize::MAX, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if name.is_empty() || !self.eat(">") {
                return Err("a group has a bad name, or looks behind");
            }
        } else if self.eat("?") {
            let flags = self.take_while(usize::MAX, |byte| b"imsU-".contains(&byte));
            let end = self.next().filter(|end| matches!(end, ':' | ')'));
            let end = end.ok_or("a group has bad flags, or looks ahead")?;
            self.output += &format!("(?{flags}{end}");
            self.open_groups += usize::from(end == ':');
            return Ok(());
        }
        self.output.push('(');
        self.open_groups += 1;
        Ok(())
    }

    /// After a `{`, which is a literal unless counts follow.
    fn repetition(&mut self) -> Result {
        let after_brace = self.rest;
        let least = self.take_while(usize::MAX, |byte| byte.is_ascii_digit());
        let most = self.eat(",").then(|| self.take_while(usize::MAX, |byte| byte.is_ascii_digit()));
        let counts = [least, most.unwrap_or("")];
        let has_leading_zero = counts.iter().any(|count| count.len() > 1 && count.starts_with('0'));
        if least.is_empty() || has_leading_zero || !self.eat("}") {
            self.rest = after_brace;
            self.literal('{');
            return Ok(());
        }
        let fits =
            |count: &&str| count.is_empty() || count.parse().is_ok_and(|n: u32| n <= MAX_REPEATS);
        if !counts.iter().all(fits) {
            return Err("a repetition is above the limit of 1000");
        }
        self.output.push('{');
        self.output += &after_brace[..after_brace.len() - self.rest.len()];
        Ok(())
    }

    /// After a backslash outside any class.
    fn escape(&mut self) -> Result {
        const ATOMS: [(&str, &str); 5] =
            [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)"), ("C", "(?s-u:.)")];
        if let Some((_, atom)) = ATOMS.iter().find(|(letter, _)| self.eat(letter)) {
            self.output += atom;
        } else if self.eat("Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            for character in quoted.chars() {
                self.literal(character);
            }
        } else if !self.escaped_class()? {
            let character = self.escaped_character()?;
            self.literal(character);
        }
        Ok(())
    }

    /// After a backslash: writes the class that follows, if one does.
    fn escaped_class(&mut self) -> Result<bool> {
        let Some(letter) = self.rest.chars().next().filter(|&it| "dDsSwWpP".contains(it)) else {
            return Ok(false);
        };
        self.next();
        let mut is_negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r\x20".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let is_braced = self.eat("{");
                is_negated ^= is_braced && self.eat("^");
                let most = if is_braced { usize::MAX } else { 1 };
                let name = self.take_while(most, |byte| byte.is_ascii_alphabetic() || byte == b'_');
                match name {
                    _ if is_braced && !self.eat("}") => {
                        return Err("a Unicode class has a bad name");
                    }
                    // RE2 leaves the code points that are not assigned out of it.
                    "C" => r"\p{Cc}\p{Cf}\p{Co}".to_owned(),
                    _ => format!(r"\p{{{name}}}"),
                }
            }
        };
        self.output += &format!("[{}{members}]", if is_negated { "^" } else { "" });
        Ok(true)
    }

    /// After a backslash: the one character that it stands for.
    fn escaped_character(&mut self) -> Result<char> {
        const BAD: &str = "it has an escape that RE2 does not know";
        let octal = self.take_while(3, |byte| matches!(byte, b'0'..=b'7'));
        if !octal.is_empty() {
            // One digit other than 0 would refer back to a group.
            let code =
                u32::from_str_radix(octal, 8).ok().filter(|&code| code == 0 || octal.len() > 1);
            return code.and_then(char::from_u32).ok_or(BAD);
        }
        match self.next().ok_or("it ends with a backslash")? {
            'a' => Ok('\x07'),
            'f' => Ok('\x0c'),
            'n' => Ok('\n'),
            'r' => Ok('\r'),
            't' => Ok('\t'),
            'v' => Ok('\x0b'),
            'x' => {
                let is_braced = self.eat("{");
                let most = if is_braced { usize::MAX } else { 2 };
                let digits = self.take_while(most, |byte| byte.is_ascii_hexdigit());
                let is_whole = if is_braced { self.eat("}") } else { digits.len() == 2 };
                let code = u32::from_str_radix(digits, 16).ok().filter(|_| is_whole);
                code.and_then(char::from_u32).ok_or(BAD)
            }
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other),
            _ => Err(BAD),
        }
    }

    /// After a `[`.
    fn class(&mut self) -> Result {
        self.output.push('[');
        if self.eat("^") {
            self.output.push('^');
        }
        // A `]` that comes first is a member.
        let mut is_first = true;
        while is_first || !self.eat("]") {
            is_first = false;
            if self.named_class() {
                continue;
            }
            let before = self.rest;
            if self.eat("\\") && self.escaped_class()? {
                continue;
            }
            self.rest = before;
            self.member()?;
            if !self.rest.starts_with("-]") && self.eat("-") {
                self.output.push('-');
                self.member()?;
            }
        }
        self.output.push(']');
        Ok(())
    }

    /// Writes a class such as `[:alpha:]`, if one follows.
    fn named_class(&mut self) -> bool {
        let before = self.rest;
        let is_named = self.eat("[:") && {
            self.eat("^");
            !self.take_while(usize::MAX, |byte| byte.is_ascii_lowercase()).is_empty()
                && self.eat(":]")
        };
        if is_named {
            self.output += &before[..before.len() - self.rest.len()];
        } else {
            self.rest = before;
        }
        is_named
    }

    fn member(&mut self) -> Result {
        let character = match self.next().ok_or("a ] is missing")? {
            '\\' => self.escaped_character()?,
            plain => plain,
        };
        self.literal(character);
        Ok(())
    }
}

//! What the `tf_binary` and `tf_binary_without` directives say about the binaries below them.

use tf_address::path;
use tf_base::{Label, Place, Result, problem};

/// What stands before the `=` of a setting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BinaryKey {
    VarFile,
    BackendConfigFile,
    LocalVarFile,
    PlanCheck,
    EnvFrom,
    Wave,
    Tag,
}

impl BinaryKey {
    pub const ALL: [Self; 7] = [
        Self::VarFile,
        Self::BackendConfigFile,
        Self::LocalVarFile,
        Self::PlanCheck,
        Self::EnvFrom,
        Self::Wave,
        Self::Tag,
    ];

    pub fn name(self) -> &'static str {
        if self.is_list() { self.attribute().trim_end_matches('s') } else { self.attribute() }
    }

    pub fn attribute(self) -> &'static str {
        match self {
            Self::VarFile => "var_files",
            Self::BackendConfigFile => "backend_config_files",
            Self::LocalVarFile => "local_var_files",
            Self::PlanCheck => "plan_checks",
            Self::EnvFrom => "env_from",
            Self::Wave => "wave",
            Self::Tag => "tags",
        }
    }

    pub fn is_list(self) -> bool {
        !matches!(self, Self::EnvFrom | Self::Wave)
    }

    pub fn takes_labels(self) -> bool {
        !matches!(self, Self::LocalVarFile | Self::Wave | Self::Tag)
    }

    fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|key| key.name() == name).ok_or_else(|| {
            problem!("a binary has no setting {name:?}").fix(format!(
                "write one of {}, with = and its value right after it. Put a value with spaces in double quotes",
                Self::ALL.map(Self::name).join(", ")
            ))
        })
    }

    /// One spelling for each value. A path gets `//` before it, wherever a label could stand too.
    fn read_value(self, text: &str, dir: &str) -> Result<String> {
        let name = self.name();
        let refuse = |expected: &str| {
            problem!("{name} cannot be {text:?}").fix(format!("write {name}=<{expected}>"))
        };
        let is_label = text.starts_with('@') || text.contains(':');
        let from_top = path::join("", text).filter(|file| {
            let is_absolute = text.starts_with(['/', '~']) && !text.starts_with("//");
            !file.is_empty() && !is_label && !is_absolute && !file.contains('\\')
        });
        match self {
            Self::Wave => match text.parse::<i32>() {
                Ok(wave) => Ok(wave.to_string()),
                Err(_) => Err(refuse("a whole number")),
            },
            Self::Tag if text.is_empty() => Err(refuse("a tag")),
            Self::Tag => Ok(text.to_owned()),
            Self::LocalVarFile => from_top.ok_or_else(|| refuse("a path from the top")),
            _ => match from_top {
                Some(file) => Ok(format!("//{file}")),
                None => full_label(text, dir)
                    .ok_or_else(|| refuse("a label, or a file's path from the top with slashes")),
            },
        }
    }
}

/// `dir` is the package that a leading `:` stands for.
fn full_label(text: &str, dir: &str) -> Option<String> {
    let label = if text.starts_with(':') { format!("//{dir}{text}") } else { text.to_owned() };
    let is_whole = label.starts_with('@') || (label.starts_with("//") && label.contains(':'));
    let is_sound = label.matches(':').count() <= 1 && !label.contains('\\');
    (is_whole && is_sound && !label.ends_with([':', '@', '/'])).then_some(label)
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct BinarySetting {
    pub key: BinaryKey,
    pub value: String,
    /// That of its directive.
    pub place: Place,
}

impl BinarySetting {
    /// The word of a directive that says this.
    pub fn word(key: BinaryKey, value: &str) -> String {
        let quote = if value.contains(char::is_whitespace) { "\"" } else { "" };
        format!("{}={quote}{value}{quote}", key.name())
    }

    /// The file's path from the top, if the value has the form of one. `//policy` may be a label too.
    pub fn path(&self) -> Option<&str> {
        self.value.strip_prefix("//").filter(|rest| self.key.takes_labels() && !rest.contains(':'))
    }

    fn is(&self, key: BinaryKey, value: &str) -> bool {
        let is_same_label = key.takes_labels() && Label::new(value).matches(&self.value);
        self.key == key && (self.value == value || is_same_label)
    }
}

#[derive(Clone, Default)]
pub struct BinarySettings {
    /// Those of outer directives come first.
    pub given: Vec<BinarySetting>,
    /// Those that `tf_binary_without` has taken away, each with the place of that directive.
    pub waived: Vec<BinarySetting>,
}

impl BinarySettings {
    /// `text` is what follows `tf_binary`.
    pub(crate) fn add(&mut self, text: &str, place: &Place) -> Result<()> {
        for word in words(text)? {
            let (name, value) = word.split_once('=').unwrap_or((&word, ""));
            let key = BinaryKey::named(name)?;
            let value = key.read_value(value, path::split(&place.file).0)?;
            self.given
                .retain(|old| if key.is_list() { !old.is(key, &value) } else { old.key != key });
            self.given.push(BinarySetting { key, value, place: place.clone() });
        }
        Ok(())
    }

    /// `text` is what follows `tf_binary_without`.
    pub(crate) fn waive(&mut self, text: &str, place: &Place) -> Result<()> {
        for word in words(text)? {
            let (name, value) = word.split_once('=').map_or((&*word, None), |(a, b)| (a, Some(b)));
            let key = BinaryKey::named(name)?;
            let value =
                value.map(|value| key.read_value(value, path::split(&place.file).0)).transpose()?;
            let is_meant =
                |old: &mut BinarySetting| old.is(key, value.as_ref().unwrap_or(&old.value));
            let waived = Vec::from_iter(self.given.extract_if(.., is_meant));
            if waived.is_empty() {
                return Err(problem!("no gazelle:tf_binary above this line sets {word}")
                    .fix("remove it, or spell it as that directive does"));
            }
            let here = |old| BinarySetting { place: place.clone(), ..old };
            self.waived.extend(waived.into_iter().map(here));
        }
        Ok(())
    }
}

/// Splits at the spaces outside double quotes. A backslash has no meaning.
fn words(text: &str) -> Result<Vec<String>> {
    let mut is_quoted = false;
    let parts = text.split(|next: char| {
        is_quoted ^= next == '"';
        next.is_whitespace() && !is_quoted
    });
    let words =
        Vec::from_iter(parts.filter(|word| !word.is_empty()).map(|word| word.replace('"', "")));
    if is_quoted {
        return Err(problem!("a double quote is not closed").fix("close it on this line"));
    }
    if words.is_empty() {
        return Err(problem!("the directive names no setting")
            .fix("add one, such as plan_check=//policy, or remove the line"));
    }
    Ok(words)
}

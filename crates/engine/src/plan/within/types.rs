//! Which parts of a value are sets. JSON shows sets and lists alike, so only a type can tell.

use super::json::Json;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// A type, reduced to where its sets are.
#[derive(Debug)]
pub enum Shape {
    /// It has no set in it, or its type is not known.
    NoSets,
    /// Every array in it is taken for a set. No real type allows more than this does.
    SetsEverywhere,
    Set(Box<Shape>),
    /// A list or a map.
    Collection(Box<Shape>),
    Tuple(Vec<Shape>),
    /// It lists only the attributes that have a set in them.
    Object(BTreeMap<String, Shape>),
}

impl Shape {
    /// Reads a type as the engines print it, such as `["set", ["object", {"a": "string"}]]`.
    pub fn of_type(kind: &Json) -> Self {
        let [name, inner, ..] = kind.items() else { return Self::NoSets };
        match name.text() {
            "tuple" => Self::Tuple(inner.items().iter().map(Self::of_type).collect()),
            "object" => Self::object(
                inner.members().map(|(name, kind)| (name.clone(), Self::of_type(kind))),
            ),
            "set" | "list" | "map" => Self::of_type(inner).nested(name.text()),
            _ => Self::NoSets,
        }
    }

    fn object(attributes: impl Iterator<Item = (String, Self)>) -> Self {
        let with_sets: BTreeMap<_, _> =
            attributes.filter(|(_, shape)| !matches!(shape, Self::NoSets)).collect();
        if with_sets.is_empty() { Self::NoSets } else { Self::Object(with_sets) }
    }

    /// The shape of what holds values of this shape in the way that `mode` names.
    fn nested(self, mode: &str) -> Self {
        match (mode, self) {
            ("set", inner) => Self::Set(Box::new(inner)),
            (_, Self::NoSets) => Self::NoSets,
            ("list" | "map", inner) => Self::Collection(Box::new(inner)),
            ("single" | "group", inner) => inner,
            _ => Self::NoSets,
        }
    }

    pub fn is_set(&self) -> bool {
        matches!(self, Self::Set(_) | Self::SetsEverywhere)
    }

    /// The shape of an array's item.
    pub fn item(&self, index: usize) -> &Self {
        match self {
            Self::SetsEverywhere => self,
            Self::Set(inner) | Self::Collection(inner) => inner,
            Self::Tuple(items) => items.get(index).unwrap_or(&Self::NoSets),
            Self::NoSets | Self::Object(_) => &Self::NoSets,
        }
    }

    /// The shape of an object's or a map's member.
    pub fn member(&self, name: &str) -> &Self {
        match self {
            Self::SetsEverywhere => self,
            Self::Collection(inner) => inner,
            Self::Object(attributes) => attributes.get(name).unwrap_or(&Self::NoSets),
            Self::NoSets | Self::Set(_) | Self::Tuple(_) => &Self::NoSets,
        }
    }
}

/// Which parts of each resource type and action type are sets.
///
/// The default knows no type, so that every array is compared by position.
#[derive(Debug, Default)]
pub struct ResourceTypes {
    resources: Shapes,
    actions: Shapes,
    has_sets_everywhere: bool,
}

/// By the provider's address and the type's name.
type Shapes = BTreeMap<(String, String), Shape>;

impl ResourceTypes {
    /// Reads what `providers schema -json` prints.
    pub fn parse(providers_schema_json: &str) -> serde_json::Result<Self> {
        let schemas: Schemas = serde_json::from_str(providers_schema_json)?;
        let mut types = Self::default();
        for (provider, schemas) in schemas.provider_schemas {
            for (name, schema) in schemas.resource_schemas {
                types.resources.insert((provider.clone(), name), schema.block.shape());
            }
            for (name, schema) in schemas.action_schemas {
                types.actions.insert((provider.clone(), name), schema.block.shape());
            }
        }
        Ok(types)
    }

    pub(super) fn with_sets_everywhere() -> Self {
        Self { has_sets_everywhere: true, ..Self::default() }
    }

    pub(super) fn of_resource(&self, resource: &Json) -> &Shape {
        self.find(&self.resources, resource)
    }

    pub(super) fn of_action(&self, invocation: &Json) -> &Shape {
        self.find(&self.actions, invocation)
    }

    fn find<'a>(&self, shapes: &'a Shapes, object: &Json) -> &'a Shape {
        if self.has_sets_everywhere {
            return &Shape::SetsEverywhere;
        }
        let text = |name| object.get(name).text().to_owned();
        shapes.get(&(text("provider_name"), text("type"))).unwrap_or(&Shape::NoSets)
    }
}

// The types below name only what we need. Serde skips the rest, such as descriptions, uncopied.

#[derive(Default, Deserialize)]
#[serde(default)]
struct Schemas {
    provider_schemas: BTreeMap<String, ProviderSchemas>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProviderSchemas {
    resource_schemas: BTreeMap<String, Schema>,
    action_schemas: BTreeMap<String, Schema>,
}

/// The schema of a whole type, or of a block inside one.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Schema {
    nesting_mode: String,
    block: Block,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    attributes: BTreeMap<String, Attribute>,
    block_types: BTreeMap<String, Schema>,
}

#[derive(Deserialize)]
struct Attribute {
    #[serde(rename = "type")]
    kind: Option<Box<RawValue>>,
    nested_type: Option<NestedType>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NestedType {
    nesting_mode: String,
    attributes: BTreeMap<String, Attribute>,
}

impl Block {
    fn shape(self) -> Shape {
        let attributes =
            self.attributes.into_iter().map(|(name, attribute)| (name, attribute.shape()));
        let blocks = self.block_types.into_iter();
        let blocks =
            blocks.map(|(name, schema)| (name, schema.block.shape().nested(&schema.nesting_mode)));
        Shape::object(attributes.chain(blocks))
    }
}

impl Attribute {
    fn shape(self) -> Shape {
        if let Some(NestedType { nesting_mode, attributes }) = self.nested_type {
            return Block { attributes, ..Block::default() }.shape().nested(&nesting_mode);
        }
        match self.kind.as_deref().and_then(Json::parse) {
            Some(kind) => Shape::of_type(&kind),
            None => Shape::NoSets,
        }
    }
}

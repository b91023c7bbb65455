//! Hashes a template in protobuf.

use anyhow::Result;
use compact_str::ToCompactString;

use super::{
    MessageHasher, Path,
    schema::{Field, Shape, TEMPLATE},
};
use crate::{
    model::Fingerprint,
    resources::wire::{Field as _, IntOrString, Scalar, Value},
};

pub fn hash_protobuf(template: Value) -> Result<Fingerprint> {
    let mut fingerprint = Fingerprint::default();
    let mut hasher = MessageHasher::new(&mut fingerprint, Path::default());
    hash_fields(&mut hasher, TEMPLATE, template)?;
    Ok(fingerprint)
}

fn hash_fields(hasher: &mut MessageHasher, fields: &[Field], message: Value) -> Result<()> {
    // The API server writes the items of a list one after another.
    let (mut previous_number, mut item_index) = (0, 0);
    message.visit_fields(|number, value| {
        item_index = if number == previous_number {
            item_index + 1
        } else {
            0
        };
        previous_number = number;
        match fields.iter().find(|field| field.number == number) {
            Some(field) => hash_value(hasher, field, item_index, value),
            None => Ok(()),
        }
    })
}

fn hash_value(
    hasher: &mut MessageHasher,
    field: &Field,
    item_index: usize,
    value: Value,
) -> Result<()> {
    match (field.shape, value) {
        (Shape::Inline(fields), _) => hash_fields(hasher, fields, value)?,
        (Shape::Optional(fields) | Shape::Struct(fields), _) => {
            let mut child = hasher.enter_message(field, item_index);
            hash_fields(&mut child, fields, value)?;
            child.finish();
        }
        (Shape::Map, _) => {
            let (key, value) = value.split_map_entry()?;
            hasher.add_map_entry(field, &key.get_text()?, &value.get_text()?);
        }
        (Shape::QuantityMap, _) => {
            let (key, value) = value.split_map_entry()?;
            hasher.add_map_entry(field, &key.get_text()?, &decode_quantity(value)?.0);
        }
        (Shape::Quantity, _) => hasher.add_scalar(field, item_index, &decode_quantity(value)?.0),
        (Shape::IntOrString, _) => {
            let mut port = IntOrString::default();
            port.merge(value)?;
            hasher.add_scalar(field, item_index, port.get_text());
        }
        (Shape::Boolean(_), Value::Varint(integer)) => {
            hasher.add_scalar(field, item_index, &(integer != 0).to_compact_string());
        }
        (_, Value::Varint(integer)) => {
            hasher.add_scalar(
                field,
                item_index,
                &integer.cast_signed().to_compact_string(),
            );
        }
        (_, Value::Bytes(_)) => hasher.add_scalar(field, item_index, &value.get_text()?),
    }
    Ok(())
}

fn decode_quantity(value: Value) -> Result<Scalar> {
    let mut quantity = Scalar::default();
    quantity.merge(value)?;
    Ok(quantity)
}

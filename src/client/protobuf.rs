//! Decodes the API server's protobuf lists item by item, as their bytes arrive.
//!
//! A response is `k8s\0`, then an envelope whose field 2 is the list, whose field 1 is its metadata and whose
//! field 2 repeats for each item. prost decodes those; this file only finds where each begins and ends.

use anyhow::{Result, bail, ensure};
use bytes::{Buf, BytesMut};
use prost::{
    Message,
    encoding::{WireType, decode_key, decode_varint},
};

use crate::{
    model::{Change, Kind},
    resources::{
        get_descriptor,
        wire::{ListMeta, Status},
    },
};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";
/// Two varints.
const MAX_HEADER_SIZE: usize = 20;
/// etcd stores 1.5 MiB at most by default.
const MAX_ITEM_SIZE: usize = 64 << 20;

#[derive(Default)]
pub struct ListDecoder {
    buffer: BytesMut,
    stage: Stage,
    pub metadata: ListMeta,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Magic,
    Envelope,
    List {
        remaining: usize,
    },
}

impl ListDecoder {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// Whether the list has ended. If the bytes end first, it is truncated.
    pub fn is_complete(&self) -> bool {
        self.stage == Stage::List { remaining: 0 }
    }

    /// The next item, or `None` if the list has ended or more bytes are needed.
    pub fn next_item(&mut self, kind: Kind) -> Result<Option<Change>> {
        while !self.is_complete() {
            if self.stage == Stage::Magic {
                let Some(magic) = self.buffer.get(..MAGIC.len()) else {
                    break;
                };
                ensure!(magic == MAGIC, "the response is not Kubernetes protobuf");
                self.buffer.advance(MAGIC.len());
                self.stage = Stage::Envelope;
            }
            let Some((tag, header, length)) = self.peek_field_header()? else {
                break;
            };
            if (self.stage, tag) == (Stage::Envelope, 2) {
                self.buffer.advance(header);
                self.stage = Stage::List { remaining: length };
                continue;
            }
            ensure!(
                length <= MAX_ITEM_SIZE,
                "protobuf list field {tag} has length {length}, which exceeds the limit of {MAX_ITEM_SIZE} bytes"
            );
            if self.buffer.len() < header + length {
                break;
            }
            let field = self.buffer.split_to(header + length);
            let Stage::List { remaining } = &mut self.stage else {
                continue;
            };
            ensure!(
                field.len() <= *remaining,
                "protobuf list field {tag} has length {length}, which exceeds the {remaining} bytes left in the list"
            );
            *remaining -= field.len();
            match tag {
                1 => self.metadata = ListMeta::decode(&field[header..])?,
                2 => {
                    return Ok(Some(
                        get_descriptor(kind)
                            .decode_protobuf(&field[header..])?
                            .change,
                    ));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// The next field's number, the size of its header and the size of its content.
    fn peek_field_header(&self) -> Result<Option<(u32, usize, usize)>> {
        let mut rest = &self.buffer[..];
        let read = decode_key(&mut rest).and_then(|key| Ok((key, decode_varint(&mut rest)?)));
        let header = self.buffer.len() - rest.len();
        match read {
            Ok(((tag, WireType::LengthDelimited), length)) => {
                Ok(Some((tag, header, length.try_into()?)))
            }
            Ok(((tag, _), _)) => bail!("protobuf list field {tag} is not length-delimited"),
            Err(_) if self.buffer.len() < MAX_HEADER_SIZE => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// Decodes a complete error response.
pub fn decode_status(response: &[u8]) -> Option<Status> {
    #[derive(Message)]
    struct Envelope {
        #[prost(message, optional, tag = 2)]
        status: Option<Status>,
    }
    Envelope::decode(response.strip_prefix(MAGIC)?).ok()?.status
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Message)]
    struct Item {
        #[prost(message, required, tag = 1)]
        metadata: Metadata,
    }

    #[derive(Clone, Message)]
    struct Metadata {
        #[prost(string, tag = 1)]
        name: String,
    }

    #[derive(Message)]
    struct List {
        #[prost(message, required, tag = 1)]
        metadata: ListMeta,
        #[prost(message, repeated, tag = 2)]
        items: Vec<Item>,
    }

    #[derive(Message)]
    struct Envelope {
        #[prost(string, tag = 1)]
        type_meta: String,
        #[prost(message, required, tag = 2)]
        list: List,
    }

    fn build_response() -> (Vec<Change>, Vec<u8>) {
        let build_item = |name: String| Item {
            metadata: Metadata { name },
        };
        let items = vec![
            build_item("a".into()),
            build_item("b".repeat(300)),
            build_item("c".into()),
        ];
        let list = List {
            metadata: ListMeta {
                resource_version: "7".into(),
                ..ListMeta::default()
            },
            items: items.clone(),
        };
        (
            items
                .iter()
                .map(|item| {
                    get_descriptor(Kind::Namespace)
                        .decode_protobuf(&item.encode_to_vec())
                        .unwrap()
                        .change
                })
                .collect(),
            [
                MAGIC,
                &Envelope {
                    type_meta: "v1".into(),
                    list,
                }
                .encode_to_vec(),
            ]
            .concat(),
        )
    }

    #[test]
    fn a_list_decodes_the_same_in_chunks_of_any_size_and_is_complete_only_at_its_end() {
        let (items, bytes) = build_response();
        for size in 1..=bytes.len() {
            let (mut decoder, mut decoded) = (ListDecoder::default(), Vec::new());
            for chunk in bytes.chunks(size) {
                assert!(!decoder.is_complete());
                decoder.push(chunk);
                decoded.extend(std::iter::from_fn(|| {
                    decoder.next_item(Kind::Namespace).unwrap()
                }));
            }
            assert!(decoder.is_complete());
            assert_eq!(
                (&decoded, &*decoder.metadata.resource_version),
                (&items, "7")
            );
        }
    }

    #[test]
    fn an_item_that_overruns_its_list_or_exceeds_the_size_limit_is_an_error() {
        for bytes in [
            &b"k8s\0\x12\x02\x12\x02\x0a\x00"[..],
            b"k8s\0\x12\x09\x12\xff\xff\xff\xff\x7f",
            b"<html>",
        ] {
            let mut decoder = ListDecoder::default();
            decoder.push(bytes);
            assert!(decoder.next_item(Kind::Namespace).is_err(), "{bytes:?}");
        }
    }
}

//! NumPy's `.npy` format. Either byte order and either axis order is read; little-endian row-major is written.
//!
//! The types of `ml_dtypes`, such as bfloat16, are stored as bare bytes, since the format has no names for them.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, DTypeError, Endianness, NpyHeader, Order, Serialize, TypeWrite, WriterBuilder};
use tenon::{ElementType, Tensor};
use tenon_runtime::host::{aligned_bytes, byte_size};

/// The most that one array may take once it is decompressed.
const MAX_GIB: u64 = 16;
/// NumPy's own limit.
const MAX_HEADER_BYTES: u32 = 10_000;

pub fn read_file(path: &Path, expected: Option<ElementType>) -> Result<Tensor<'static>> {
    let array = File::open(path).map_err(Into::into).and_then(|file| read(BufReader::new(file), expected));
    array.with_context(|| format!("cannot read {}", path.display()))
}

/// Bare bytes are taken for the `expected` type, if that is stored so.
pub fn read(mut reader: impl Read, expected: Option<ElementType>) -> Result<Tensor<'static>> {
    let header = read_header(&mut reader).context("it is not a .npy array of numbers")?;
    let DType::Plain(dtype) = header.dtype() else { bail!("it is a structured array") };
    let code = format!("{}{}", dtype.type_char().to_str(), dtype.size_field());
    let named = ElementType::ALL.iter().copied().filter(|_| !code.starts_with('V'));
    let element = named.chain(expected).find(|&element| type_code(element) == code);
    let element = element.with_context(|| format!("its dtype {dtype} is not an element type that the model takes"))?;

    let shape: Vec<_> = header.shape().iter().map(|&extent| extent as usize).collect();
    let size = byte_size(element, &shape).with_context(|| format!("its shape {shape:?} is too large"))?;
    ensure!(size as u64 <= MAX_GIB << 30, "its {size} bytes are above the limit of {MAX_GIB} GiB");
    let mut words = zeroed(size)?;
    let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..size];
    reader
        .read_exact(bytes)
        .with_context(|| format!("it is truncated or corrupt: its shape calls for {size} bytes"))?;
    // An archive holds the entry against its checksum once it is read to the end.
    io::copy(&mut reader.take(1), &mut io::sink())?;
    if dtype.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        words = row_major(bytes, element.size(), &shape, header.strides())?;
    }
    Ok(Tensor::from_shared(element, &shape, aligned_bytes(words).slice(..size))?)
}

/// Bounds the header before it is parsed, since the parser takes exponential time over nested brackets.
fn read_header(reader: &mut impl Read) -> Result<NpyHeader> {
    let (mut start, mut length) = ([0; 8], [0; 4]);
    ensure!(reader.read_exact(&mut start).is_ok() && start.starts_with(b"\x93NUMPY"), "it starts with other bytes");
    let width = if start[6] == 1 { 2 } else { 4 };
    reader.read_exact(&mut length[..width])?;
    let size = u32::from_le_bytes(length);
    ensure!(size <= MAX_HEADER_BYTES, "its header of {size} bytes is above the limit of {MAX_HEADER_BYTES}");
    let text = io::read_to_string(reader.take(size.into()))?;
    ensure!(text.matches(['{', '(', '[']).count() <= 2, "its elements are structured");
    // `ml_dtypes` calls float8_e5m2 a float of one byte, which NumPy itself cannot read back.
    let text = text.replace("'<f1'", "'|V1'");
    Ok(NpyHeader::from_reader(start.chain(&length[..width]).chain(text.as_bytes()))?)
}

pub fn write(writer: impl Write, tensor: &Tensor) -> Result<()> {
    let element = tensor.element_type();
    let order = if element.size() == 1 { '|' } else { '<' };
    let dtype = DType::Plain(format!("{order}{}", type_code(element)).parse()?);
    let shape: Vec<_> = tensor.shape().iter().map(|&extent| extent as u64).collect();
    let mut array = npyz::WriteOptions::new().dtype(dtype).shape(&shape).writer(writer).begin_nd()?;
    array.extend(tensor.bytes().chunks_exact(element.size()).map(Stored))?;
    Ok(array.finish()?)
}

/// NumPy's code for a type, without the byte order.
fn type_code(element: ElementType) -> String {
    let kind = match element {
        ElementType::Bool => 'b',
        ElementType::F16 => 'f',
        _ if element.compute_type() != element => 'V',
        _ if element.is_float() => 'f',
        _ if element.is_signed() => 'i',
        _ => 'u',
    };
    format!("{kind}{}", element.size())
}

fn zeroed(bytes: usize) -> Result<Vec<u64>> {
    bytemuck::try_zeroed_vec(bytes.div_ceil(8)).map_err(|()| anyhow!("cannot allocate {bytes} bytes for it"))
}

fn row_major(bytes: &[u8], size: usize, shape: &[usize], strides: &[u64]) -> Result<Vec<u64>> {
    let mut words = zeroed(bytes.len())?;
    let elements = bytemuck::cast_slice_mut::<_, u8>(&mut words)[..bytes.len()].chunks_exact_mut(size);
    for (mut rest, element) in elements.enumerate() {
        let mut source = 0;
        for (extent, &stride) in shape.iter().zip(strides).rev() {
            source += rest % extent * stride as usize;
            rest /= extent;
        }
        element.copy_from_slice(&bytes[source * size..][..size]);
    }
    Ok(words)
}

/// An element whose bytes are those of the file already.
struct Stored<'a>(&'a [u8]);

impl Serialize for Stored<'_> {
    type TypeWriter = Self;

    fn writer(_: &DType) -> Result<Self, DTypeError> {
        Ok(Self(&[]))
    }
}

impl TypeWrite for Stored<'_> {
    type Value = Self;

    fn write_one<W: Write>(&self, mut writer: W, element: &Self) -> io::Result<()> {
        writer.write_all(element.0)
    }
}

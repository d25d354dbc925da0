//! The signature and attributes of an IR function.

use std::sync::Arc;

use crate::diagnostic::Span;
use crate::mir::prefixed_number;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallingConvention {
    #[default]
    C,
    Fast,
    Cold,
    /// `amdgpu_kernel` or `spir_kernel`.
    Kernel,
    Vertex,
    Geometry,
    Pixel,
    Compute,
    Hull,
    Export,
    Local,
    Gfx,
    GfxWholeWave,
    Chain,
    ChainPreserve,
    /// One that means nothing to AMDGPU.
    Other,
}

impl CallingConvention {
    /// Whether the hardware starts such a function.
    pub fn is_entry(self) -> bool {
        self == Self::Kernel || self.is_shader() && !self.is_chain()
    }

    pub fn is_chain(self) -> bool {
        matches!(self, Self::Chain | Self::ChainPreserve)
    }

    pub fn is_shader(self) -> bool {
        use CallingConvention::*;
        matches!(self, Vertex | Geometry | Pixel | Compute | Hull | Export | Local | Chain | ChainPreserve)
    }

    pub fn is_graphics(self) -> bool {
        self.is_shader() || matches!(self, Self::Gfx | Self::GfxWholeWave)
    }
}

/// Function attributes. A keyword, such as `nounwind`, has an empty value; `alignstack(8)` has the value `8`.
#[derive(Clone, Debug, Default)]
pub struct Attributes(pub(crate) Arc<[(Box<str>, Box<str>)]>);

impl Attributes {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find(|entry| &*entry.0 == key).map(|entry| &*entry.1)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// A value that is one number.
    pub fn number(&self, key: &str) -> Option<u32> {
        attribute_number(self.get(key)?)
    }

    /// A value such as `"1,256"` or `"4"`.
    pub fn pair(&self, key: &str) -> Option<(u32, Option<u32>)> {
        let mut numbers = self.get(key)?.split(',').map(attribute_number);
        Some((numbers.next()??, numbers.next().flatten()))
    }
}

fn attribute_number(text: &str) -> Option<u32> {
    prefixed_number(text.trim())?.try_into().ok()
}

#[derive(Clone, Debug, Default)]
pub struct IrFunction {
    pub name: Box<str>,
    pub calling_convention: CallingConvention,
    pub attributes: Attributes,
    /// The text between the parentheses.
    pub parameters: Span,
    /// The text between the braces. `None` for a declaration; empty for a stub.
    pub body: Option<Span>,
    /// Whether it has a `!dbg` subprogram.
    pub has_debug_info: bool,
}

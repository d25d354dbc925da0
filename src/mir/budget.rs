//! How many waves and registers a function may have.

/// A function's limits, from its IR attributes and its subtarget. The pairs are a minimum and a maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub flat_work_group_size: (u32, u32),
    pub waves_per_eu: (u32, u32),
    /// The occupancy that the work-group size and the LDS allow.
    pub work_group_occupancy: (u32, u32),
    /// Without those that are set aside for VCC, flat scratch and XNACK.
    pub max_sgprs: u32,
    /// VGPRs and AGPRs together where they share a file; otherwise of each.
    pub max_vector_registers: u32,
    pub max_vgprs: u32,
    pub max_agprs: u32,
}

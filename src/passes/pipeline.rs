//! Which passes a command asks for: a list of names, or a range of llc's pipeline.

use std::fmt;

use super::{PASSES, Pass, Setting, SettingKind, Settings};
use crate::diagnostic::Diagnostic;

/// llc 22's machine passes at -O2, from instruction selection on.
const LLC_PIPELINE: &str = "
    amdgpu-isel si-fix-sgpr-copies si-i1-copies finalize-isel early-tailduplication opt-phis stack-coloring
    localstackalloc dead-mi-elimination early-machinelicm machine-cse machine-sink peephole-opt dead-mi-elimination
    si-fold-operands gcn-dpp-combine si-load-store-opt si-peephole-sdwa early-machinelicm machine-cse si-fold-operands
    dead-mi-elimination si-shrink-instructions reg-usage-propagation amdgpu-prepare-agpr-alloc detect-dead-lanes
    dead-mi-elimination init-undef processimpdefs unreachable-mbb-elimination livevars si-opt-vgpr-liverange
    phi-node-elimination si-lower-control-flow twoaddressinstruction

    register-coalescer rename-independent-subregs rewrite-partial-reg-uses machine-scheduler
    amdgpu-pre-ra-optimizations si-wqm si-optimize-exec-masking-pre-ra si-form-memory-clauses
    amdgpu-pre-ra-long-branch-reg

    greedy<sgpr> virtregrewriter<no-clear-vregs> stack-slot-coloring si-lower-sgpr-spills si-pre-allocate-wwm-regs
    greedy<wwm> si-lower-wwm-copies virtregrewriter<no-clear-vregs> amdgpu-reserve-wwm-regs
    greedy<vgpr> amdgpu-nsa-reassign amdgpu-rewrite-agpr-copy-mfma virtregrewriter
    amdgpu-mark-last-scratch-load stack-slot-coloring machine-cp machinelicm

    si-fix-vgpr-copies si-optimize-exec-masking removeredundantdebugvalues fixup-statepoint-caller-saved
    postra-machine-sink shrink-wrap prologepilog machine-latecleanup branch-folder tailduplication machine-cp
    postrapseudos si-shrink-instructions si-post-ra-bundler postmisched block-placement fentry-insert
    xray-instrumentation gcn-create-vopd si-memory-legalizer si-insert-waitcnts si-mode-register si-insert-hard-clauses
    si-late-branch-lowering si-pre-emit-peephole post-RA-hazard-rec amdgpu-wait-sgpr-hazards amdgpu-lower-vgpr-encoding
    amdgpu-insert-delay-alu branch-relaxation remove-loads-into-fake-uses livedebugvalues machine-sanmd
    amdgpu-preload-kern-arg-prolog stack-frame-layout";

/// The coalescer's name in the releases whose pipeline had no [`NARROWING`] pass.
const OLD_COALESCER: &str = "simple-register-coalescing";
const NARROWING: &str = "rewrite-partial-reg-uses";

/// A request that cannot be met.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub diagnostic: Diagnostic,
}

impl Refusal {
    pub fn lacking(what: String, diagnostic: Diagnostic) -> Box<Refusal> {
        Refusal::invalid(diagnostic.for_lack_of(what))
    }

    pub fn invalid(diagnostic: Diagnostic) -> Box<Refusal> {
        Box::new(Refusal { diagnostic })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.diagnostic.message)
    }
}

impl std::error::Error for Refusal {}

type Outcome<T> = Result<T, Box<Refusal>>;

/// A pass with its parameters.
#[derive(Clone)]
pub struct Step {
    pub pass: &'static Pass,
    pub parameters: Settings,
    /// The pass's main name, and the parameters as they were written.
    pub label: String,
}

impl Step {
    /// Reads `name` or `name<first;second=2>`.
    pub fn parse(text: &str) -> Outcome<Step> {
        if let Some(pass) = Pass::named(text) {
            return Ok(Step::from(pass));
        }
        let (name, list) = text.strip_suffix('>').and_then(|text| text.split_once('<')).unwrap_or((text, ""));
        let mut step = Step::from(Pass::named(name).ok_or_else(|| unknown_pass(text))?);
        step.label += &text[name.len()..];
        list.split(';').filter(|word| !word.is_empty()).try_for_each(|word| step.set(word))?;
        Ok(step)
    }

    fn set(&mut self, word: &str) -> Outcome<()> {
        let Pass { name: pass, parameters, .. } = *self.pass;
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let Some(setting) = parameters.iter().find(|setting| setting.name == name) else {
            let diagnostic = Diagnostic::unlocated(format!("`{pass}` has no parameter `{name}`"));
            let diagnostic = diagnostic.suggesting(name, parameters.iter().map(|setting| setting.name));
            return Err(Refusal::lacking(format!("the parameter {pass}<{name}>"), diagnostic));
        };
        let value = setting.read(value).map_err(|why| Diagnostic::unlocated(format!("`{pass}<{word}>`: {why}")));
        self.parameters.set(setting.name, value.map_err(Refusal::invalid)?);
        Ok(())
    }
}

impl From<&'static Pass> for Step {
    fn from(pass: &'static Pass) -> Step {
        Step { pass, parameters: Settings::default(), label: pass.name.to_owned() }
    }
}

impl Setting {
    /// The number that [`Settings`] holds for what follows the `=`.
    pub fn read(&self, value: Option<&str>) -> Result<u64, String> {
        match (self.kind, value) {
            (SettingKind::Switch, None | Some("true" | "True" | "TRUE" | "1")) => Ok(1),
            (SettingKind::Switch, Some("false" | "False" | "FALSE" | "0")) => Ok(0),
            (SettingKind::Switch, _) => Err("expected true or false".into()),
            (SettingKind::Number, _) => value
                .and_then(|digits| digits.parse::<u32>().ok())
                .map(u64::from)
                .ok_or_else(|| "expected a number".into()),
            (SettingKind::Choice(words), _) => {
                let position = words.iter().position(|word| Some(*word) == value);
                position.map(|position| position as u64).ok_or_else(|| format!("expected {}", words.join(" or ")))
            }
        }
    }
}

/// The pass of that name, or an error that proposes the nearest.
pub fn find_pass(name: &str) -> Outcome<&'static Pass> {
    Pass::named(name).ok_or_else(|| unknown_pass(name))
}

fn unknown_pass(name: &str) -> Box<Refusal> {
    let diagnostic =
        Diagnostic::unlocated(format!("mirc has no pass `{name}`")).with_help("--list-passes shows those that it has");
    let is_real = LLC_PIPELINE.split_whitespace().any(|entry| entry == name);
    let known = PASSES.iter().filter(|_| !is_real).flat_map(|pass| pass.spellings());
    Refusal::lacking(format!("the pass {name}"), diagnostic.suggesting(name, known))
}

/// Reads the value of `-run-pass` or `-passes`. `none` stands for no pass.
pub fn parse_list(text: &str) -> Outcome<Vec<Step>> {
    let mut steps = Vec::new();
    let unbalanced = text.matches('(').count() != text.matches(')').count();
    for mut entry in text.split(',').map(str::trim) {
        // The new pass manager nests its passes in adaptors, which change nothing for machine passes.
        while let Some(("module" | "function" | "machine-function", inner)) = entry.split_once('(') {
            entry = inner;
        }
        match entry.trim_end_matches(')') {
            name if name.is_empty() || unbalanced => {
                return Err(Refusal::invalid(Diagnostic::unlocated(format!("`{text}` is not a list of passes"))));
            }
            "none" | "no-op-machine-function" => {}
            name => steps.push(Step::parse(name)?),
        }
    }
    Ok(steps)
}

/// One end of a range: `NAME` or `NAME,INSTANCE`, with instances counted from 0.
#[derive(Clone, Copy, Debug)]
pub enum Bound<'a> {
    Before(&'a str),
    After(&'a str),
}

impl<'a> Bound<'a> {
    fn name_and_instance(self) -> (&'a str, &'a str) {
        let (Bound::Before(text) | Bound::After(text)) = self;
        text.split_once(',').unwrap_or((text, "0"))
    }

    /// How many passes of `pipeline` precede it.
    fn position(self, pipeline: &[&str]) -> Outcome<usize> {
        let (written, instance) = self.name_and_instance();
        let name = Pass::named(written).map_or(written, |pass| pass.name);
        let places: Vec<_> =
            (0..pipeline.len()).filter(|&index| pipeline[index].split('<').next() == Some(name)).collect();
        if let Some(index) = instance.parse().ok().and_then(|instance: usize| places.get(instance)) {
            // llc counts the narrowing as a part of the pass before it.
            let length = 1 + usize::from(pipeline.get(index + 1) == Some(&NARROWING));
            return Ok(index + if matches!(self, Bound::After(_)) { length } else { 0 });
        }
        find_pass(name)?;
        let Some(last) = places.len().checked_sub(1) else {
            let diagnostic = Diagnostic::unlocated(format!("`{written}` is not in the pipeline; -run-pass runs it"));
            // llc takes such a bound, never meets it, and so runs to the end.
            return Err(Refusal::lacking(format!("a pipeline with {written}"), diagnostic));
        };
        let message = format!("`{written}` has no instance `{instance}`; they are numbered from 0 to {last}");
        Err(Refusal::invalid(Diagnostic::unlocated(message)))
    }
}

/// The passes of llc's pipeline between two points. `narrows` is `-amdgpu-enable-rewrite-partial-reg-uses`.
pub fn range(start: Bound, stop: Bound, narrows: Option<bool>) -> Outcome<Vec<Step>> {
    let narrows = narrows.unwrap_or(start.name_and_instance().0 != OLD_COALESCER);
    let pipeline: Vec<_> = LLC_PIPELINE.split_whitespace().filter(|&entry| narrows || entry != NARROWING).collect();
    let backward = || Refusal::invalid(Diagnostic::unlocated("the range stops before it starts"));
    let entries = pipeline.get(start.position(&pipeline)?..stop.position(&pipeline)?).ok_or_else(backward)?;
    let step = |entry: &&str| {
        Step::parse(entry).map_err(|mut refusal| {
            refusal.diagnostic.message = format!("the range crosses `{entry}`, a pass that mirc lacks");
            refusal
        })
    };
    entries.iter().map(step).collect()
}

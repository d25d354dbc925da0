//! Proves claims backward from the effects. A claim holds until every rule for it fails, which handles loops.

use super::rules::{Claim, Facts};
use super::{AFTER, BEFORE};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

/// How many claims a proof may open for each node of the graph, beyond a fixed allowance.
const CLAIMS_PER_NODE: usize = 24;
const SPARE_CLAIMS: usize = 200_000;

struct Goal {
    claim: Claim,
    /// The position of the rule that is being tried.
    attempt: u8,
    /// The claim that its first rule fell on, once that has happened.
    cause: Option<Claim>,
    has_failed: bool,
    /// The latest of the waits on it.
    waits: Option<u32>,
}

/// That a goal's attempt rests on another goal.
struct Wait {
    goal: u32,
    attempt: u8,
    earlier: Option<u32>,
}

pub enum Failure {
    /// The proof came down to these two values.
    Mismatch(Claim),
    TooLong,
}

pub struct Prover<'a> {
    facts: &'a Facts<'a>,
    goals: Vec<Goal>,
    known: FxHashMap<(u64, u64), u32>,
    waits: Vec<Wait>,
    pending: Vec<(u32, u8)>,
    needs: Vec<Claim>,
}

impl<'a> Prover<'a> {
    pub fn new(facts: &'a Facts<'a>) -> Prover<'a> {
        let known = FxHashMap::with_capacity_and_hasher(facts.graph.nodes.len() / 2, Default::default());
        Prover { facts, goals: Vec::new(), known, waits: Vec::new(), pending: Vec::new(), needs: Vec::new() }
    }

    /// Every goal that is left standing when this succeeds holds for good.
    pub fn prove(&mut self, claim: Claim) -> Result<(), Failure> {
        let claim = self.simplify(claim);
        if let Some(holds) = self.facts.decide(claim) {
            return if holds { Ok(()) } else { Err(Failure::Mismatch(claim)) };
        }
        let root = self.goal_for(claim) as usize;
        let limit = SPARE_CLAIMS + CLAIMS_PER_NODE * self.facts.graph.nodes.len();
        while let Some((goal, attempt)) = self.pending.pop().filter(|_| !self.goals[root].has_failed) {
            if self.goals.len() > limit {
                return Err(Failure::TooLong);
            }
            if self.goals[goal as usize].attempt == attempt {
                self.attempt(goal);
            }
        }
        let root = &self.goals[root];
        if root.has_failed { Err(Failure::Mismatch(root.cause.unwrap_or(claim))) } else { Ok(()) }
    }

    fn simplify(&self, claim: Claim) -> Claim {
        [BEFORE, AFTER].map(|side| self.facts.simplify(claim[side], side))
    }

    fn goal_for(&mut self, claim: Claim) -> u32 {
        match self.known.entry((claim[BEFORE].bits(), claim[AFTER].bits())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                self.pending.push((self.goals.len() as u32, 0));
                self.goals.push(Goal { claim, attempt: 0, cause: None, has_failed: false, waits: None });
                *new.insert(self.goals.len() as u32 - 1)
            }
        }
    }

    fn attempt(&mut self, goal: u32) {
        let Goal { claim, attempt, .. } = self.goals[goal as usize];
        let Some(&rule) = self.facts.candidates(claim).get(usize::from(attempt)) else { return self.fail(goal) };
        let mut needs = std::mem::take(&mut self.needs);
        needs.clear();
        let outcome = self.facts.apply(rule, claim, &mut needs).ok_or(claim).and_then(|()| self.settle(&mut needs));
        if let Err(cause) = outcome.and_then(|()| needs.iter().try_for_each(|&need| self.wait(goal, attempt, need))) {
            self.move_on(goal, cause);
        }
        self.needs = needs;
    }

    /// Drops the claims that plainly hold. The error is one that plainly does not.
    fn settle(&self, needs: &mut Vec<Claim>) -> Result<(), Claim> {
        let mut outcome = Ok(());
        needs.retain_mut(|need| {
            *need = self.simplify(*need);
            let verdict = self.facts.decide(*need);
            if verdict == Some(false) {
                outcome = Err(*need);
            }
            verdict.is_none()
        });
        outcome
    }

    fn wait(&mut self, goal: u32, attempt: u8, need: Claim) -> Result<(), Claim> {
        let needed = self.goal_for(need) as usize;
        let needed = &mut self.goals[needed];
        if needed.has_failed {
            return Err(needed.cause.unwrap_or(need));
        }
        let earlier = needed.waits.replace(self.waits.len() as u32);
        self.waits.push(Wait { goal, attempt, earlier });
        Ok(())
    }

    fn move_on(&mut self, goal: u32, cause: Claim) {
        let state = &mut self.goals[goal as usize];
        state.cause.get_or_insert(cause);
        state.attempt += 1;
        self.pending.push((goal, state.attempt));
    }

    fn fail(&mut self, goal: u32) {
        let state = &mut self.goals[goal as usize];
        state.has_failed = true;
        let (cause, mut next) = (state.cause.unwrap_or(state.claim), state.waits);
        while let Some(&Wait { goal, attempt, earlier }) = next.map(|wait| &self.waits[wait as usize]) {
            if self.goals[goal as usize].attempt == attempt {
                self.move_on(goal, cause);
            }
            next = earlier;
        }
    }
}

//! Questions about partial rows, which a SAT solver answers.

use std::{cell::Cell, collections::hash_map::Entry};

use itertools::Itertools;
use miette::{Result, ensure};
use rustc_hash::FxHashMap;
use rustsat::{
    solvers::{Solve, SolveIncremental, SolverResult},
    types::{Lit, TernaryVal},
};
use rustsat_batsat::BasicSolver;

use super::{
    rules::{Formula, Rules},
    space::{Combination, Row, Value},
};

/// The decisions that one question may take, beyond ten for each variable. Real models
/// need a few hundred, and a disguised pigeonhole problem would need years.
const MAX_DECISIONS: u64 = 100_000;

/// Each question fails if it takes over [`MAX_DECISIONS`].
pub struct Solver<'a> {
    pub rules: &'a Rules,
    circuit: Circuit,
    /// Many combinations differ only in columns that no rule mentions, and share an answer.
    reachable: FxHashMap<Vec<Lit>, bool>,
}

impl<'a> Solver<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        let (mut circuit, outputs) = Circuit::new(rules);
        for output in outputs {
            circuit.require(&[output]);
        }
        Self {
            rules,
            circuit,
            reachable: FxHashMap::default(),
        }
    }

    /// Whether some valid row has all of these values.
    pub fn reaches(&mut self, values: &[Value]) -> Result<bool> {
        Ok(match self.reachable.entry(self.circuit.literals(values)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let answer = self.circuit.solve(new.key())?;
                *new.insert(answer)
            }
        })
    }

    /// A valid row with these values.
    pub fn complete(&mut self, values: &[Value]) -> Result<Option<Row>> {
        if !self.circuit.solve(&self.circuit.literals(values))? {
            return Ok(None);
        }
        let space = &self.rules.space;
        let chosen = |column| {
            let found = space.values(column).find(|&v| self.circuit.is_true(v));
            found.unwrap_or(space.values(column).start)
        };
        let mut row = (0..space.width()).map(chosen).collect_vec();
        space.assign(&mut row, values);
        Ok(Some(row))
    }

    /// A valid row with the `required` values, which is like `row` but for cells that clash.
    pub fn nearest(&mut self, row: &[Value], required: &[Value]) -> Result<Option<Row>> {
        let taken = self.rules.space.spread(required);
        let free = row.iter().zip(taken).filter(|(_, taken)| taken.is_none());
        let mut values: Combination = required.to_vec();
        values.extend(free.map(|(value, _)| value));
        loop {
            if let Some(row) = self.complete(&values)? {
                return Ok(Some(row));
            }
            let core = self.circuit.core();
            let clashes = |&at: &usize| self.circuit.inputs[values[at]].is_some_and(&core);
            let Some(clash) = (required.len()..values.len()).rfind(clashes) else {
                return Ok(None);
            };
            values.remove(clash);
        }
    }
}

/// The first solver that has a valid row with these values, and that row.
pub fn complete_in_any(solvers: &mut [Solver], values: &[Value]) -> Result<Option<(usize, Row)>> {
    for (kind, solver) in solvers.iter_mut().enumerate() {
        if let Some(row) = solver.complete(values)? {
            return Ok(Some((kind, row)));
        }
    }
    Ok(None)
}

/// Rules that no row obeys together, though one does if any is left out. `None` if all is well.
pub fn clash(rules: &Rules) -> Result<Option<Vec<usize>>> {
    let (mut circuit, outputs) = Circuit::new(rules);
    if circuit.solve(&outputs)? {
        return Ok(None);
    }
    let core = circuit.core();
    let mut suspects = outputs.iter().copied().positions(core).collect_vec();
    for candidate in suspects.clone() {
        let others = suspects.iter().copied().filter(|&rule| rule != candidate);
        let assumed = others.clone().map(|rule| outputs[rule]).collect_vec();
        if !circuit.solve(&assumed)? {
            suspects = others.collect();
        }
    }
    Ok(Some(suspects))
}

/// Formulas as gates, each with a variable that equals its output (Tseitin's encoding).
struct Circuit {
    sat: BasicSolver,
    variables: u32,
    /// The literal of each value, if a rule mentions its column.
    inputs: Vec<Option<Lit>>,
}

const INFALLIBLE: &str = "BatSat fails only if asked for a model or core that it has not found";

impl Circuit {
    /// Also gives the output of each rule.
    fn new(rules: &Rules) -> (Self, Vec<Lit>) {
        let space = &rules.space;
        let mut circuit = Self {
            sat: BasicSolver::default(),
            variables: 0,
            inputs: vec![None; space.value_count()],
        };
        for column in (0..space.width()).filter(|&column| rules.on(column).next().is_some()) {
            for value in space.values(column) {
                circuit.inputs[value] = Some(circuit.variable());
            }
            let literals = circuit.literals(&space.values(column).collect_vec());
            let has_one_value = circuit.exactly_one(&literals);
            circuit.require(&[has_one_value]);
        }
        let outputs = rules.all.iter().map(|rule| circuit.encode(&rule.formula));
        let outputs = outputs.collect();
        (circuit, outputs)
    }

    fn encode(&mut self, formula: &Formula) -> Lit {
        let mut each = |parts: &[Formula]| parts.iter().map(|part| self.encode(part)).collect_vec();
        match formula {
            Formula::Among(_, values) => self.any(&self.literals(values)),
            Formula::Not(inner) => !self.encode(inner),
            Formula::All(parts) => {
                let parts = each(parts);
                self.all(&parts)
            }
            Formula::Any(parts) => {
                let parts = each(parts);
                self.any(&parts)
            }
            Formula::ExactlyOne(parts) => {
                let parts = each(parts);
                self.exactly_one(&parts)
            }
        }
    }

    fn any(&mut self, literals: &[Lit]) -> Lit {
        if let [only] = literals {
            return *only;
        }
        let output = self.variable();
        for &literal in literals {
            self.require(&[!literal, output]);
        }
        self.require(&[literals, &[!output]].concat());
        output
    }

    fn all(&mut self, literals: &[Lit]) -> Lit {
        !self.any(&literals.iter().map(|&literal| !literal).collect_vec())
    }

    /// A ladder, whose size is linear where forbidding each pair would be quadratic.
    fn exactly_one(&mut self, literals: &[Lit]) -> Lit {
        let mut seen = self.any(&[]);
        let mut conditions = Vec::new();
        for &literal in literals {
            conditions.push(self.any(&[!seen, !literal]));
            seen = self.any(&[seen, literal]);
        }
        conditions.push(seen);
        self.all(&conditions)
    }

    fn variable(&mut self) -> Lit {
        self.variables += 1;
        Lit::positive(self.variables - 1)
    }

    fn literals(&self, values: &[Value]) -> Vec<Lit> {
        values.iter().filter_map(|&v| self.inputs[v]).collect()
    }

    fn require(&mut self, clause: &[Lit]) {
        self.sat.add_clause_ref(clause).expect(INFALLIBLE);
    }

    fn solve(&mut self, assumptions: &[Lit]) -> Result<bool> {
        let limit = MAX_DECISIONS + 10 * u64::from(self.variables);
        // Without optimisation, a test would take a minute to get there.
        let left = Cell::new(if cfg!(test) { limit / 100 } else { limit });
        // BatSat asks before each decision.
        let is_spent = move || left.replace(left.get().saturating_sub(1)) == 0;
        self.sat.batsat_mut().cb_mut().set_stop(is_spent);
        let result = self.sat.solve_assumps(assumptions).expect(INFALLIBLE);
        ensure!(
            result != SolverResult::Interrupted,
            help =
                "simplify them; look for parameters that must all differ and have too few values",
            "the constraints are too hard to decide in {MAX_DECISIONS} steps"
        );
        Ok(result == SolverResult::Sat)
    }

    fn is_true(&self, value: Value) -> bool {
        let truth = |literal| self.sat.lit_val(literal).expect(INFALLIBLE);
        self.inputs[value].map(truth) == Some(TernaryVal::True)
    }

    /// Tells which assumptions made the last `solve` fail.
    fn core(&mut self) -> impl Fn(Lit) -> bool + use<> {
        let core = self.sat.core().expect(INFALLIBLE);
        move |assumption| core.iter().any(|lit| lit.var() == assumption.var())
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use crate::matrix::{Model, Options, Source, Strength, Syntax};

    /// Nine parameters of eight values, which must all differ if `condition` holds.
    fn pigeons(condition: &str) -> miette::Result<Model> {
        let parameters = (0..9).map(|at| format!("p{at}: 1, 2, 3, 4, 5, 6, 7, 8\n"));
        let apart = (0..9).array_combinations();
        let apart =
            apart.map(|[one, other]| format!("IF {condition} THEN [p{one}] <> [p{other}];\n"));
        // The largest parameters are combined first.
        let values = (1..=9).join(", ");
        let text = format!(
            "a: {values}\nb: {values}\n{}",
            parameters.chain(apart).join("")
        );
        Model::parse(&Source::new("model", text), Syntax::default())
    }

    fn is_too_hard<T>(result: miette::Result<T>) -> bool {
        result.is_err_and(|error| error.to_string().contains("too hard"))
    }

    #[test]
    fn a_value_that_takes_too_many_steps_is_refused() {
        assert!(is_too_hard(pigeons("[a] = 1")));
    }

    #[test]
    fn a_combination_that_takes_too_many_steps_is_refused() {
        let model = pigeons("[a] = 1 AND [b] = 1").unwrap();
        assert!(is_too_hard(model.generate(&Options::default())));
        let header = Source::new("rows", model.parameter_names().join("\t") + "\n");
        assert!(is_too_hard(model.check(&header, Strength::default())));
        let seeds = Source::new("seeds", "a\tb\n1\t1\n");
        assert!(is_too_hard(model.read_seeds(&seeds, &mut Vec::new())));
    }
}

//! How values and their pairs influence a measured figure, and what to measure next.

mod fit;
mod optimum;
mod surface;

use itertools::Itertools;
use miette::{Result, ensure, miette};

pub use self::surface::Estimate;
use self::surface::Surface;
use super::{
    model::Model,
    random::Random,
    solver::Solver,
    source::Source,
    space::{Combination, Value},
    table::Table,
};
use crate::wording::counted;

const MIN_MEASUREMENTS: usize = 4;
/// Measurements times pairs of parameters.
const MAX_CELLS: usize = 50_000_000;
/// How many configurations are weighed for measuring next.
const POOL: usize = 400;

pub struct Measurements {
    /// The name of the figure's column.
    pub figure: String,
    /// Each configuration's values, sorted, with its figure.
    rows: Vec<(Combination, f64)>,
}

pub struct Tuning {
    /// The figure where no influence applies.
    pub base: Estimate,
    /// What each value or pair adds to it, largest first.
    pub influences: Vec<(Combination, Estimate)>,
    /// The standard deviation between repeats of a configuration, if there are any.
    pub noise: Option<f64>,
    /// `None` if nothing has an influence.
    pub best: Option<Best>,
    /// Configurations that have not been measured, the most promising first.
    pub next: Vec<Combination>,
}

pub struct Best {
    pub values: Combination,
    pub predicted: Estimate,
    /// False if the search for it ran out of steps.
    pub proven: bool,
}

impl Model {
    /// Reads configurations with a figure. A blank figure is a measurement that was not made.
    pub fn read_measurements(&self, source: &Source, figure: Option<&str>) -> Result<Measurements> {
        let table = Table::read(self, source)?;
        table.require_inputs()?;
        let wanted = |&(at, name): &(usize, &str)| match figure {
            Some(figure) => figure.eq_ignore_ascii_case(name),
            // A lone column is read whatever it holds, so that an error names the cell.
            None if table.extras().count() == 1 => true,
            None => table
                .records
                .iter()
                .any(|record| table.number(record, at).is_ok()),
        };
        let Ok((at, figure)) = table.extras().filter(wanted).exactly_one() else {
            let help = match table.extras().map(|(_, name)| name).join(", ").as_str() {
                "" => "add a column with the figure that was measured".to_owned(),
                names => format!("choose with --figure, from {names}"),
            };
            return Err(miette!(
                help = help,
                "can't tell which column of {} has the figure",
                source.name
            ));
        };
        let mut rows = Vec::new();
        for record in table
            .records
            .iter()
            .filter(|record| !record.cell(at).is_empty())
        {
            let values = table.configuration(record)?.into_iter().sorted().collect();
            rows.push((values, table.number(record, at)?));
        }
        Ok(Measurements {
            figure: figure.to_owned(),
            rows,
        })
    }

    /// Fits the measurements, and proposes `next` more. Less is better, unless `maximise`.
    pub fn tune(&self, measurements: &Measurements, maximise: bool, next: usize) -> Result<Tuning> {
        let rows = &measurements.rows;
        ensure!(
            rows.len() >= MIN_MEASUREMENTS,
            help = "measure each row of `testcast matrix MODEL --strength 3` twice",
            "there is too little to fit in {}",
            counted(rows.len(), "measurement")
        );
        ensure!(
            rows.len().saturating_mul(self.inputs().len().pow(2) / 2) <= MAX_CELLS,
            help = "leave out parameters that can't matter, or average the repeats",
            "measurements times pairs of parameters exceed {MAX_CELLS}"
        );
        let sign = if maximise { -1.0 } else { 1.0 };
        let surface = Surface::fit(&self.space, rows)
            .ok_or_else(|| miette!(help = "scale them down", "the figures are too large to fit"))?;
        let influences = surface.influences();

        // Columns without an influence keep the values of the best configuration so far.
        let kinds = self.kinds();
        let solver = &mut Solver::new(&kinds[0]);
        let leaders = rows
            .iter()
            .sorted_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1)));
        let leader = leaders
            .map(|(values, _)| &values[..])
            .chain([&[][..]])
            .find_map(|v| solver.complete(v).transpose())
            .expect("a model has a valid row")?;
        let terms = influences
            .iter()
            .map(|(values, by)| (&values[..], sign * by.value))
            .collect_vec();
        let (values, proven) = optimum::minimise(solver, &terms)?;
        let row = solver.nearest(&leader, &values)?;
        let row = row.expect("the optimum is reachable");

        Ok(Tuning {
            base: surface.base(),
            noise: surface.noise,
            next: surface.propose(self.neighbours(solver, &row)?, rows, sign, next),
            best: (!influences.is_empty()).then(|| Best {
                predicted: surface.predict(&row),
                values: self.setting(&row),
                proven,
            }),
            influences,
        })
    }

    /// A row's values, but for results.
    fn setting(&self, row: &[Value]) -> Combination {
        let is_input = |&value: &Value| !self.parameters[self.space.column(value)].is_result();
        row.iter().copied().filter(is_input).collect()
    }

    /// The row itself, and then valid configurations at all distances from it.
    fn neighbours(&self, solver: &mut Solver, centre: &[Value]) -> Result<Vec<Combination>> {
        let random = &mut Random::new(0);
        let mut rows = vec![centre.to_vec()];
        for _ in 0..POOL {
            let mut row = centre.to_vec();
            for _ in 0..=random.below(2 * row.len()) {
                let column = random.below(row.len());
                let values = self.space.values(column);
                row[column] = values.start + random.below(values.len());
            }
            rows.extend(solver.nearest(&row, &[])?);
        }
        Ok(rows.iter().map(|row| self.setting(row)).unique().collect())
    }
}

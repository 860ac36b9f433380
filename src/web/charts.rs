//! Charts as inline SVG. The style sheet swaps each colour here for the light or dark theme's own.

use std::time::{Duration, UNIX_EPOCH};

use itertools::Itertools;
use maud::{Markup, PreEscaped, html};
use plotters::{
    chart::MeshStyle,
    coord::{Shift, ranged1d::ValueFormatter},
    prelude::*,
};

use super::pages::parts::{date, percent, seen_name};
use crate::{
    model::{Bin, Figures},
    project::browse::{PastOutcome, Seen},
};

const TEXT: RGBColor = RGBColor(0x66, 0x66, 0x66);
const GRID: RGBColor = RGBColor(0xDD, 0xDD, 0xDD);
const SERIES: [RGBColor; 5] = [
    RGBColor(0x00, 0x00, 0xFF),
    RGBColor(0x00, 0x80, 0x80),
    RGBColor(0xFF, 0x80, 0x00),
    RGBColor(0xFF, 0x00, 0x80),
    RGBColor(0x80, 0x80, 0x80),
];

const PLOT: (u32, u32) = (500, 300);
const STRIP_WIDTH: u32 = 1040;
const ROW: i32 = 34;

/// The lowest probability on the calibration plot's logarithmic axes.
const FLOOR: f64 = 1e-4;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// The share of changed tests caught against the share of tests run, for each model and by chance.
pub fn catch_curves(models: &[Figures]) -> Markup {
    let chart = svg(PLOT, "Changed tests caught against tests run", |area| {
        let shares = (1.0..100.0)
            .log_scale()
            .with_key_points(vec![1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0]);
        let mut chart = frame(area).build_cartesian_2d(shares, 0.0..100.0)?;
        let label = |share: &f64| format!("{share:.0}%");
        styled(&mut chart.configure_mesh())
            .y_labels(6)
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .x_desc("Tests run")
            .y_desc("Changed tests caught")
            .draw()?;
        let chance = (1..=100).map(|share| (f64::from(share), f64::from(share)));
        chart.draw_series(DashedLineSeries::new(chance, 3, 4, TEXT.into()))?;
        // The blend comes first, and is drawn on top.
        for (at, (figures, colour)) in models.iter().zip(SERIES).enumerate().rev() {
            let points = figures.curve.iter();
            let points = points.map(|&(run, caught)| (f64::from(run), f64::from(caught)));
            let width = if at == 0 { 3 } else { 2 };
            chart.draw_series(LineSeries::new(points, colour.stroke_width(width)))?;
        }
        Ok(())
    });
    html! {
        (chart)
        ul.legend {
            @for (at, figures) in models.iter().enumerate() {
                li class={ "series-" (at) } { (figures.model) }
            }
            li.chance { "random" }
        }
    }
}

pub fn calibration(bins: &[Bin]) -> Markup {
    svg(
        PLOT,
        "Observed against predicted chance of changing",
        |area| {
            let axis = || {
                (FLOOR..1.0)
                    .log_scale()
                    .with_key_points(vec![FLOOR, 1e-3, 1e-2, 0.1, 1.0])
            };
            let mut chart = frame(area).build_cartesian_2d(axis(), axis())?;
            let label = |share: &f64| percent(*share);
            styled(&mut chart.configure_mesh())
                .x_label_formatter(&label)
                .y_label_formatter(&label)
                .x_desc("Predicted chance")
                .y_desc("Observed")
                .draw()?;
            chart.draw_series(DashedLineSeries::new(
                [(FLOOR, FLOOR), (1.0, 1.0)],
                3,
                4,
                TEXT.into(),
            ))?;
            let points = bins
                .iter()
                .map(|bin| (bin.predicted.max(FLOOR), bin.observed.max(FLOOR)));
            let style = SERIES[0].filled().stroke_width(2);
            chart.draw_series(LineSeries::new(points, style).point_size(4))?;
            Ok(())
        },
    )
}

/// A row of marks for each kind of outcome that the test has had.
pub fn outcomes(outcomes: &[PastOutcome]) -> Markup {
    let seconds = |past: &PastOutcome| {
        past.time
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs_f64()
    };
    let (first, last) = outcomes
        .iter()
        .map(seconds)
        .minmax()
        .into_option()
        .unwrap_or_default();
    let margin = ((last - first) / 100.0).max(1.0);
    let kinds = [
        (Seen::Same, SERIES[4]),
        (Seen::Edited, SERIES[0]),
        (Seen::Failing, SERIES[3]),
        (Seen::Flaky, SERIES[1]),
        (Seen::Changed, SERIES[2]),
    ];
    let occurs = |&(kind, _): &(Seen, _)| outcomes.iter().any(|past| past.outcome == kind);
    let kinds = kinds.into_iter().filter(occurs).collect_vec();
    let size = (STRIP_WIDTH, 40 + ROW as u32 * kinds.len() as u32);
    svg(size, "The test's outcomes over time", |area| {
        let middles = Vec::from_iter((0..kinds.len() as i32).map(|row| row * ROW + ROW / 2));
        let rows = (0..kinds.len() as i32 * ROW).with_key_points(middles.clone());
        let mut chart = frame(area)
            .x_label_area_size(28)
            .y_label_area_size(80)
            .margin_right(40)
            .build_cartesian_2d(first - margin..last + margin, rows)?;
        let day = |at: &f64| date(UNIX_EPOCH + Duration::from_secs(*at as u64));
        let kind = |middle: &i32| seen_name(kinds[(middle / ROW) as usize].0).to_owned();
        styled(&mut chart.configure_mesh())
            .x_labels(8)
            .x_label_formatter(&day)
            .y_label_formatter(&kind)
            .draw()?;
        for (middle, &(kind, colour)) in middles.into_iter().zip(&kinds) {
            let times = outcomes
                .iter()
                .filter(|past| past.outcome == kind)
                .map(seconds);
            // Marks that would fall on one another are drawn once.
            let times = times.unique_by(|time| ((time - first) / margin * 4.0) as u64);
            let mark = |time| {
                let ends = [-ROW / 3, ROW / 3].map(|end| (time, middle + end));
                PathElement::new(ends, colour.stroke_width(3))
            };
            chart.draw_series(times.map(mark))?;
        }
        Ok(())
    })
}

/// No text from a repository is ever drawn, and plotters escapes what is.
fn svg(size: (u32, u32), label: &str, draw: impl FnOnce(&Area) -> Drawn) -> Markup {
    let mut text = String::new();
    let drawn = {
        let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
        draw(&area).and_then(|()| area.present())
    };
    match drawn {
        Ok(()) => html! { div.chart role="img" aria-label=(label) { (PreEscaped(text)) } },
        Err(error) => html! { p.muted { "The chart can't be drawn: " (error) } },
    }
}

fn frame<'a, 'b, 'c>(area: &'a Area<'c>) -> ChartBuilder<'a, 'b, SVGBackend<'c>> {
    let mut builder = ChartBuilder::on(area);
    builder
        .margin_top(10)
        .margin_right(20)
        .x_label_area_size(44)
        .y_label_area_size(72);
    builder
}

fn styled<'m, 'a, 'b, X, Y, XT, YT, B>(
    mesh: &'m mut MeshStyle<'a, 'b, X, Y, B>,
) -> &'m mut MeshStyle<'a, 'b, X, Y, B>
where
    X: Ranged<ValueType = XT> + ValueFormatter<XT>,
    Y: Ranged<ValueType = YT> + ValueFormatter<YT>,
    B: DrawingBackend,
{
    let font = || ("sans-serif", 15).into_font().color(&TEXT);
    mesh.max_light_lines(0)
        .light_line_style(TRANSPARENT)
        .bold_line_style(GRID)
        .axis_style(GRID)
        .label_style(font())
        .axis_desc_style(font())
}

//! Parquet, through polars, on the calling thread.

use std::io::Cursor;

use bytes::Bytes;
use miette::{IntoDiagnostic, Result, WrapErr};
use polars::{
    io::parquet::metadata::FileMetadata,
    prelude::{
        Column, DataFrame, IntoColumn, ListChunked, NamedFrom, ParallelStrategy, ParquetReader,
        ParquetWriter, PolarsResult, SerReader, Series, StatisticsOptions,
    },
};

use super::{Roster, files::Files, row::Row, seal::BadFile};
use crate::id::TestId;

/// A row group ends at this weight of rows, since reading one run decodes its whole group.
const GROUP_WEIGHT: usize = 256 << 10;

/// About what the parsed description of a row group takes in memory.
const GROUP_OVERHEAD: usize = 8 << 10;

/// A Parquet file that matches its checksum. polars is handed nothing else.
pub struct Table {
    file: String,
    bytes: Bytes,
    metadata: FileMetadata,
}

impl Table {
    pub fn open(files: &Files, file: &str) -> Result<Self> {
        let bytes = files.verified(file)?;
        let mut reader = ParquetReader::new(Cursor::new(bytes.clone()));
        let metadata = reader
            .get_metadata()
            .map_err(|_| BadFile::Damaged(file.to_string()))?;
        let (file, metadata) = (file.to_owned(), FileMetadata::clone(metadata));
        Ok(Self {
            file,
            bytes,
            metadata,
        })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn weight(&self) -> usize {
        self.size() + GROUP_OVERHEAD * self.metadata.row_groups.len()
    }

    pub fn roster(&self, hash: &str) -> Result<Roster> {
        self.decode(self.metadata.clone(), |frame| {
            let tests = strings(frame, "test")?.map(|test| test.map(TestId::from));
            Some(Roster {
                hash: hash.to_owned(),
                tests: tests.collect::<Option<_>>()?,
                files: strings(frame, "file")?
                    .map(|file| file.map(String::from))
                    .collect(),
            })
        })
    }

    pub fn rows(&self) -> Result<Vec<Row>> {
        self.decode(self.metadata.clone(), |frame| {
            (0..frame.height())
                .map(|index| row_at(frame, index))
                .collect()
        })
    }

    pub fn row(&self, mut index: usize) -> Result<Row> {
        let whole = &self.metadata;
        for group in &whole.row_groups {
            if index < group.num_rows() {
                // Given a slice, polars would still open each group before it.
                let metadata = FileMetadata {
                    num_rows: group.num_rows(),
                    row_groups: vec![group.clone()],
                    created_by: None,
                    key_value_metadata: whole.key_value_metadata.clone(),
                    schema_descr: whole.schema_descr.clone(),
                    column_orders: whole.column_orders.clone(),
                    footer_buf: whole.footer_buf.clone(),
                    ..*whole
                };
                return self.decode(metadata, |frame| row_at(frame, index));
            }
            index -= group.num_rows();
        }
        Err(BadFile::Damaged(self.file.to_string()).into())
    }

    fn decode<T>(
        &self,
        metadata: FileMetadata,
        convert: impl FnOnce(&DataFrame) -> Option<T>,
    ) -> Result<T> {
        let mut reader = ParquetReader::new(Cursor::new(self.bytes.clone()));
        reader.set_metadata(metadata.into());
        let frame = reader.read_parallel(ParallelStrategy::None).finish().ok();
        Ok(frame
            .as_ref()
            .and_then(convert)
            .ok_or_else(|| BadFile::Damaged(self.file.to_string()))?)
    }
}

fn strings<'a>(frame: &'a DataFrame, name: &str) -> Option<impl Iterator<Item = Option<&'a str>>> {
    Some(frame.column(name).ok()?.str().ok()?.iter())
}

fn row_at(frame: &DataFrame, index: usize) -> Option<Row> {
    let text = |name| Some(strings(frame, name)?.nth(index)??.to_owned());
    let list = |name| frame.column(name).ok()?.list().ok()?.get_as_series(index);
    let texts = |name| -> Option<Vec<_>> {
        let series = list(name)?;
        Some(
            series
                .str()
                .ok()?
                .iter()
                .map(|text| text.map(String::from))
                .collect(),
        )
    };
    Some(Row {
        id: text("id")?.into(),
        recorded_ns: frame.column("recorded_ns").ok()?.i64().ok()?.get(index)?,
        facts: text("facts")?,
        change: text("change")?,
        roster_hash: text("roster_hash")?,
        roster_file: text("roster_file"),
        extra_tests: texts("extra_tests")?.into_iter().collect::<Option<_>>()?,
        extra_files: texts("extra_files")?,
        outcomes: text("outcomes")?,
        milliseconds: list("milliseconds")?.u32().ok()?.iter().collect(),
        details: list("details")?.u64().ok()?.iter().collect(),
    })
}

pub fn write_roster(roster: &Roster) -> Result<Vec<u8>> {
    let tests = Vec::from_iter(roster.tests.iter().map(TestId::as_str));
    let files = Vec::from_iter(roster.files.iter().map(Option::as_deref));
    write([vec![
        Column::new("test".into(), tests),
        Column::new("file".into(), files),
    ]])
}

pub fn write_rows(rows: &[Row]) -> Result<Vec<u8>> {
    let mut weight = 0;
    let groups = rows.split_inclusive(|row| {
        weight += row.weight();
        let is_last = weight >= GROUP_WEIGHT;
        if is_last {
            weight = 0;
        }
        is_last
    });
    write(groups.map(columns))
}

fn columns(rows: &[Row]) -> Vec<Column> {
    let text = |name: &str, get: fn(&Row) -> Option<&str>| {
        Column::new(name.into(), Vec::from_iter(rows.iter().map(get)))
    };
    let list = |name: &str, get: fn(&Row) -> Series| {
        let lists = ListChunked::from_iter(rows.iter().map(get));
        lists.with_name(name.into()).into_column()
    };
    let recorded = Vec::from_iter(rows.iter().map(|row| row.recorded_ns));
    vec![
        text("id", |row| Some(row.id.as_str())),
        Column::new("recorded_ns".into(), recorded),
        text("facts", |row| Some(&row.facts)),
        text("change", |row| Some(&row.change)),
        text("roster_hash", |row| Some(&row.roster_hash)),
        text("roster_file", |row| row.roster_file.as_deref()),
        list("extra_tests", |row| {
            Series::new("".into(), &row.extra_tests)
        }),
        list("extra_files", |row| {
            Series::new("".into(), &row.extra_files)
        }),
        text("outcomes", |row| Some(&row.outcomes)),
        list("milliseconds", |row| {
            Series::new("".into(), &row.milliseconds)
        }),
        list("details", |row| Series::new("".into(), &row.details)),
    ]
}

/// Writes each set of columns as a row group. There is at least one.
fn write(groups: impl IntoIterator<Item = Vec<Column>>) -> Result<Vec<u8>> {
    let encode = || -> PolarsResult<_> {
        let frames = groups.into_iter().map(DataFrame::new_infer_height);
        let frames = frames.collect::<PolarsResult<Vec<_>>>()?;
        let mut bytes = Vec::new();
        let mut writer = ParquetWriter::new(&mut bytes)
            .with_statistics(StatisticsOptions::empty())
            .set_parallel(false)
            .batched(frames[0].schema())?;
        frames
            .iter()
            .try_for_each(|frame| writer.write_batch(frame))?;
        writer.finish()?;
        drop(writer);
        Ok(bytes)
    };
    encode().into_diagnostic().wrap_err("can't encode Parquet")
}

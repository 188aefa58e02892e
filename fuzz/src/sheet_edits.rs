//! A sheet that is written into a workbook reads back as it was given, whatever formulas the other sheets have.

use office::table::{Cell, Table, read_workbook, with_sheets};
use office::{File, Package};

use crate::archive::{self, relationships};
use crate::libraries::unless_they_panic;

/// The other sheet, the workbook's defined names, and the text of a cell.
pub fn check(input: &[u8]) {
    let Some([other, names, text]) = crate::sections(input) else { return };
    let workbook = format!(
        r#"<workbook xmlns:r="{}"><sheets><sheet name="Data" sheetId="1" r:id="data"/><sheet name="Sums" sheetId="2" r:id="sums"/></sheets><definedNames>{names}</definedNames></workbook>"#,
        Package::RELATIONSHIPS
    );
    let sheets = relationships(&[("data", "worksheets/data.xml"), ("sums", "worksheets/sums.xml")]);
    let sheets = sheets.replace("/data\"", "/worksheet\"").replace("/sums\"", "/worksheet\"");
    let old = archive::of(&[
        ("[Content_Types].xml", "<Types/>"),
        ("_rels/.rels", &relationships(&[("officeDocument", "xl/workbook.xml")])),
        ("xl/workbook.xml", &workbook),
        ("xl/_rels/workbook.xml.rels", &sheets),
        ("xl/worksheets/data.xml", "<worksheet/>"),
        ("xl/worksheets/sums.xml", &format!("<worksheet><sheetData>{other}</sheetData></worksheet>")),
    ]);
    let rows = vec![vec![Cell::Text("name".into())], vec![Cell::Text(format!("a{text}z"))]];
    let table = Table { name: Some("Data".into()), rows, ..Table::default() };
    let Ok((new, _)) = with_sheets("t.xlsx", Some(&old), std::slice::from_ref(&table)) else { return };
    let file = File::of_bytes("t.xlsx", new).unwrap();
    let Some(Ok(read)) = unless_they_panic(|| read_workbook(&file)) else { return };
    // XML has no place for these.
    if !text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{fffe}' || c == '\u{ffff}') {
        assert_eq!(read[0].rows, table.rows);
    }
}

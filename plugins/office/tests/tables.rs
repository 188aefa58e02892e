//! Reading and writing tables, without Wasm.

use office::table::{Cell, Frame, Reading, Table, read_delimited, read_workbook, with_sheets};
use office::{File, Kind, Package};

fn frame(bytes: &[u8]) -> Frame {
    read("t.csv", bytes, &Reading::default())
}

fn read(name: &str, bytes: &[u8], reading: &Reading) -> Frame {
    Frame::of_file(&File::of_bytes(name, bytes.into()).unwrap(), None, reading, &|_| true).ok().unwrap()
}

fn sum_of_last(frame: &Frame) -> f64 {
    (0..frame.rows).filter_map(|row| frame.columns.last()?.cell(row).number()).sum()
}

fn is_noted(frame: &Frame, words: &str) -> bool {
    frame.notes.iter().chain(&frame.ambiguities).any(|note| note.contains(words))
}

/// The cells of a column that holds `texts`.
fn column(texts: &[&str]) -> Vec<Cell> {
    let rows: String = texts.iter().map(|text| format!("x;\"{text}\"\n")).collect();
    let frame = frame(format!("name;value\n{rows}").as_bytes());
    (0..frame.rows).map(|row| frame.columns[1].cell(row)).collect()
}

#[test]
fn a_column_decides_its_decimal_mark_from_all_of_its_numbers() {
    let cases: [(&[&str], &[f64]); 6] = [
        (&["09.50", "120.00"], &[9.5, 120.0]),
        (&["1,234", "5.5"], &[1234.0, 5.5]),
        (&["1,234", "5,5"], &[1.234, 5.5]),
        (&["1.234,50 €", "-2,00 €"], &[1234.5, -2.0]),
        (&["($1,200.25)", "$3"], &[-1200.25, 3.0]),
        (&["12,34,567", "1.5"], &[1_234_567.0, 1.5]),
    ];
    for (texts, numbers) in cases {
        assert_eq!(column(texts).iter().filter_map(Cell::number).collect::<Vec<_>>(), numbers, "{texts:?}");
    }
}

#[test]
fn digits_that_name_something_stay_text() {
    for texts in
        [["01234", "98765"], ["4111111111111111", "5500000000000004"], ["12E3", "44E1"], ["01.10", "10.20"]]
    {
        assert_eq!(column(&texts), texts.map(Cell::from));
    }
}

#[test]
fn a_column_decides_the_order_of_day_and_month() {
    assert_eq!(column(&["03/04/2024", "25/04/2024"]), ["2024-04-03", "2024-04-25"].map(Cell::from));
    assert_eq!(column(&["03/04/2024", "04/25/2024"]), ["2024-03-04", "2024-04-25"].map(Cell::from));
}

#[test]
fn a_file_as_other_programs_save_it_reads_as_the_clean_one() {
    let clean = "name,size\nÅsa,3\nBo,4\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace(',', "\t").into_bytes(),
        clean.trim_end().into(),
        utf16,
    ];
    for bytes in saved {
        let frame = frame(&bytes);
        assert_eq!(frame.names, ["name", "size"]);
        assert_eq!(
            (frame.rows, frame.columns[0].cell(0), frame.columns[1].cell(1)),
            (2, "Åsa".into(), Cell::Integer(4))
        );
    }
}

#[test]
fn any_text_survives_being_written_as_csv_and_read_again() {
    let pieces = ["a", "é", ",", ";", "\"", "\n", " b", "|"];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut cell =
            || format!("x{}x", (0..3).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>());
        let rows: Vec<_> = (0..4).map(|_| [cell(), cell(), cell()]).collect();
        let table = Table::of([["one", "two", "three"].map(String::from)].into_iter().chain(rows));
        let file = File::of_bytes("t.csv", table.csv().unwrap().into_bytes()).unwrap();
        assert_eq!(read_delimited(&file, None).unwrap().rows, table.rows, "seed {seed}");
    }
}

#[test]
fn a_file_is_known_by_its_content_and_a_wrong_name_is_reported() {
    let pdf = File::of_bytes("report.docx", b"%PDF-1.7".into()).unwrap();
    assert!(pdf.kind == Kind::Pdf && pdf.misnaming().is_some());
    assert!(Kind::of("a.xlsx", b"<html>").unwrap_err().message.contains("holds HTML or XML"));
    assert!(Kind::of("a.csv", b"").unwrap_err().message.contains("is empty"));
}

#[test]
fn any_unit_that_a_whole_column_has_leaves_it_numbers_and_a_name_stays_text() {
    for texts in [
        ["1 200,50 kr", "3,00 kr"],
        ["R$ 1.200,50", "R$ 3,00"],
        ["1,200.5円", "3円"],
        ["Rs. 1,200.50", "Rs. 3.00"],
        ["₪1200.5", "₪3"],
    ] {
        assert_eq!(column(&texts), [Cell::Number(1200.5), Cell::Integer(3)], "{texts:?}");
    }
    for texts in [["Room 5", "Room 6"], ["12 Main", "4 Oak"], ["5B", "7B"], ["5 kg", "300 g"]] {
        assert_eq!(column(&texts), texts.map(Cell::from));
    }
}

#[test]
fn times_are_as_sqlite_writes_them() {
    assert_eq!(
        column(&["2024-03-01", "2024-03-01T08:30"]),
        ["2024-03-01 00:00:00", "2024-03-01 08:30:00"].map(Cell::from)
    );
    assert_eq!(
        column(&["2024-03-01T00:30+02:00", "2024-03-01 09:00 UTC"]),
        ["2024-02-29 22:30:00", "2024-03-01 09:00:00"].map(Cell::from)
    );
    assert_eq!(column(&["9:05 pm", "10:15 am"]), ["21:05", "10:15"].map(Cell::from));
}

#[test]
fn what_may_be_a_code_or_have_its_year_first_is_never_converted_in_silence() {
    let dates = b"d,n\n24-03-15,1\n24-04-02,5\n";
    assert!(frame(dates).ambiguities[0].contains("year first or last"));
    let settled = read("t.csv", dates, &Reading { year_first: Some(true), ..Reading::default() });
    assert_eq!(settled.columns[0].cell(0), "2024-03-15".into());
    assert_eq!(column(&["20-11-45", "30-12-19", "40-47-84"])[0], "20-11-45".into());

    let versions = b"v,n\n1.10,1\n1.2,5\n";
    assert!(is_noted(&frame(versions), "`1.10` in data row 1 beside `1.2`"));
    let kept =
        read("t.csv", versions, &Reading { text_columns: Some(vec!["V".into()]), ..Reading::default() });
    assert_eq!(kept.columns[0].cell(0), "1.10".into());
}

#[test]
fn a_first_row_that_is_like_the_rest_is_no_header() {
    let records = [
        "2024-03-01,Tesco,Food,12.50\n2024-03-02,Shell,Fuel,40\n",
        "Ann,Red\nBo,Red\nCy,Red\n",
        "2019,a,b\n2020,c,d\n",
    ];
    for text in records {
        assert_eq!(frame(text.as_bytes()).rows, text.lines().count(), "{text}");
    }
    for text in ["region,2019,2020\na,5,6\nb,7,9\n", "item,2024-01-31,2024-02-29\na,5,6\n", "a,b\nx,y\n"] {
        assert_eq!(frame(text.as_bytes()).rows, text.lines().count() - 1, "{text}");
    }
}

#[test]
fn a_last_record_with_only_a_name_is_kept_and_a_remark_is_not() {
    assert_eq!(frame(b"name,paid\nAnn,5\nBo\nCy,7\nDi\nEd\n").rows, 5);
    assert_eq!(frame(b"name,paid\nAnn,5\nCy,7\nAll amounts are before tax\nDraft\n").rows, 2);
}

#[test]
fn totals_are_known_by_their_arithmetic() {
    let left_out = [
        ("r,p,n\nOst,a,1\nOst,b,2\nOst Ergebnis,,3\nWest,c,4\nWest Ergebnis,,4\nGesamt Ergebnis,,7\n", 7.0),
        ("item,unit,n\na,EUR,10\nb,EUR,25\nc,EUR,7\nИтого,,42\n", 42.0),
        ("item,n\na,600\nb,400\n,1000\n", 1000.0),
        ("item;n\na;1.200,50\nb;310,25\nc;80,00\nYhteensä;1.590,75\n", 1590.75),
        ("id,n\n1,150\n2,275\nالمجموع,425\n", 425.0),
    ];
    for (text, sum) in left_out {
        let frame = frame(text.as_bytes());
        assert!(
            sum_of_last(&frame) == sum && is_noted(&frame, "totals were left out"),
            "{text}{:?}",
            frame.notes
        );
    }
    let kept = [
        ("item,n\na,10\nb,20\nYhteensä,30\n", "line 4 (`Yhteensä`)"),
        ("brand,n\nShell,100\nBP,70\nTotal,55\nEsso,20\n", "line 4 (`Total`)"),
        ("place,n\nWorld,97\na,40\nb,50\nc,7\n", "line 2 (`World`)"),
        ("year,sex,n\n2020,Total,11\n2020,Men,5\n", "line 2 (`Total`)"),
        (
            "day,what,n\n2024-01-05,Bill,1200.55\n2024-01-09,Bill,310.21\n2024-02-01,Paid,1510.76\n",
            "line 4 (`Paid`)",
        ),
    ];
    for (text, place) in kept {
        let frame = frame(text.as_bytes());
        assert!(frame.rows == text.lines().count() - 1 && is_noted(&frame, place), "{text}{:?}", frame.notes);
    }
}

#[test]
fn no_record_is_left_out_because_its_figures_add_up_by_chance() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (rows, top) = (random.usize(3..60), [3, 20, 500][random.usize(..3)]);
        let record = |_| {
            format!(
                "{},{},{}\n",
                ["a", "b", "c"][random.usize(..3)],
                random.i32(-top / 4..top),
                random.i32(1..top)
            )
        };
        let text: String = (0..rows).map(record).collect();
        assert_eq!(frame(format!("k,x,y\n{text}").as_bytes()).rows, rows, "seed {seed}");
    }
}

#[test]
fn quotes_that_are_only_text_swallow_no_rows() {
    let start = "id\ttitle\tn\n";
    let stray = "1\t\"Weird Al\t5\n2\tPlain\t6\n3\tThe 12\" single\t9\n";
    assert_eq!(frame(format!("{start}{stray}").as_bytes()).columns[1].cell(0), "\"Weird Al".into());
    assert_eq!(
        frame(format!("{start}1\t\"a\nb\"\t5\n2\t\"c\"\t6\n").as_bytes()).columns[1].cell(1),
        "c".into()
    );
    let late = format!("{start}{}{stray}", "0\tx\t0\n".repeat(20_000));
    assert!(is_noted(&frame(late.as_bytes()), "holds what look like rows"));
}

#[test]
fn what_programs_export_under_a_workbooks_name_opens() {
    let cell = |kind: &str, text: &str| format!(r#"<Cell><Data ss:Type="{kind}">{text}</Data></Cell>"#);
    let row = |name: &str, kind: &str, value: &str| {
        format!("<Row>{}{}</Row>", cell("String", name), cell(kind, value))
    };
    let namespace = "urn:schemas-microsoft-com:office:spreadsheet";
    let rows = row("name", "String", "size") + &row("Åsa", "Number", "3");
    let exports = [
        "name\tsize\nÅsa\t3\n".into(),
        "<html><body><table><tr><td>name<td>size<tr><td>Åsa<td>3</table>".into(),
        format!(
            r#"<Workbook xmlns="{namespace}" xmlns:ss="{namespace}"><Worksheet ss:Name="S"><Table>{rows}</Table></Worksheet></Workbook>"#
        ),
    ];
    for text in exports {
        let frame = read("export.xls", text.as_bytes(), &Reading::default());
        assert_eq!(
            [frame.columns[0].cell(0), frame.columns[1].cell(0)],
            ["Åsa".into(), Cell::Integer(3)],
            "{text}"
        );
    }
}

#[test]
fn a_workbook_opens_though_its_archive_and_its_styles_have_flaws() {
    let mut package = Package::empty("a.xlsx");
    let sheets = format!(
        r#"<workbook xmlns:r="{}"><sheets><sheet name="S" sheetId="1" r:id="rId1"/></sheets></workbook>"#,
        Package::RELATIONSHIPS
    );
    let styles = r#"<styleSheet><fonts><font><sz val="big"/><color rgb="red"/></font></fonts><cellXfs><xf numFmtId="9" fontId="0"/></cellXfs></styleSheet>"#;
    let cells = r#"<worksheet><sheetData><row><c><v>0.5</v></c></row></sheetData></worksheet>"#;
    package.add("", "officeDocument", "xl/workbook.xml", "", sheets).unwrap();
    package.add("xl/workbook.xml", "worksheet", "xl/worksheets/sheet1.xml", "", cells).unwrap();
    package.add("xl/workbook.xml", "styles", "xl/styles.xml", "", styles).unwrap();
    let mut bytes = package.finish().unwrap();
    // Each entry's own time now differs from the one in the archive's directory.
    let starts: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"PK\x03\x04")).collect();
    starts.into_iter().for_each(|start| bytes[start + 10] ^= 1);
    let tables = office::table::read_workbook(&File::of_bytes("a.xlsx", bytes).unwrap()).ok().unwrap();
    assert_eq!(tables[0].rows[0][0].text(), "50%");
}

#[test]
fn a_number_that_is_not_finite_is_text() {
    let cells =
        ["NaN", "1e999"].map(|text| format!(r#"<Cell><Data Type="Number">{text}</Data></Cell>"#)).concat();
    let space = "urn:schemas-microsoft-com:office:spreadsheet";
    let xml = format!(r#"<Workbook xmlns="{space}"><Worksheet><Row>{cells}</Row></Worksheet></Workbook>"#);
    let tables = read_workbook(&File::of_bytes("t.xls", xml.into()).unwrap()).unwrap();
    assert_eq!(tables[0].rows, [[Cell::from("NaN"), Cell::from("inf")]]);
}

#[test]
fn rows_that_repeat_past_the_last_column_take_no_time() {
    let cells = r#"<table:table-cell table:number-columns-repeated="4294967295"/><table:table-cell office:value="1"/>"#;
    let rows =
        format!(r#"<table:table-row table:number-rows-repeated="4000000000">{cells}</table:table-row>"#);
    let mut package = Package::empty("t.ods");
    package.put("mimetype", "application/vnd.oasis.opendocument.spreadsheet");
    package.put("META-INF/manifest.xml", "<manifest:manifest/>");
    package.put("content.xml", format!(r#"<table:table table:name="S">{rows}</table:table>"#));
    let tables = read_workbook(&File::of_bytes("t.ods", package.finish().unwrap()).unwrap()).unwrap();
    assert_eq!(tables.len(), 1);
}

#[test]
fn text_that_looks_like_a_workbooks_own_escape_is_written_as_it_is() {
    let rows = ["name", "Order_x0020_Id", "_x0041_x0042_", "max_x"].map(|text| vec![Cell::Text(text.into())]);
    let table = Table { rows: rows.to_vec(), ..Table::default() };
    let (bytes, _) = with_sheets("a.xlsx", None, &[table]).ok().unwrap();
    assert_eq!(read_workbook(&File::of_bytes("a.xlsx", bytes).unwrap()).ok().unwrap()[0].rows, rows);
}

#[test]
fn item_numbers_settle_no_other_columns_decimal_mark() {
    assert!(is_noted(
        &frame(b"Pos;Name;Count\n1.1;a;1.200\n1.2;b;2.500\n2.1;c;800\n"),
        "`Count` is ambiguous"
    ));
}

#[test]
fn what_only_looks_like_dates_or_times_is_noted_and_so_is_a_triangle() {
    let cases = [
        (["12/25/2024", "9/30/2023", "open", "open"], "`open` in data row 3, and sorts as text"),
        (["Dec 5, 2024 8:00 AM PST"; 4], "sorts as text"),
        (["08:00:00", "25:30:00", "100:00:00", "09:00:00"], "`25:30:00` in data row 2, and sorts as text"),
        (["▲5.2%", "1.5%", "0.7%", "2%"], "was read as negative"),
    ];
    for (texts, note) in cases {
        let rows: String =
            texts.iter().zip("abcd".chars()).map(|(text, name)| format!("{name};{text}\n")).collect();
        assert!(is_noted(&frame(format!("name;value\n{rows}").as_bytes()), note), "{texts:?}");
    }
}

#[test]
fn an_object_of_objects_has_a_row_for_each_record() {
    let by_column = r#"{"name": {"0": "a", "1": "b", "2": "c"}, "n": {"0": 1, "1": 2, "2": 4}}"#;
    let by_row = r#"{"a": {"n": 1}, "b": {"n": 2}, "c": {"n": 4}}"#;
    for json in [by_column, by_row] {
        let frame = read("t.json", json.as_bytes(), &Reading::default());
        let column = frame.columns.iter().find(|column| column.name == "n").unwrap();
        assert_eq!(
            (0..frame.rows).map(|row| column.cell(row)).collect::<Vec<_>>(),
            [1, 2, 4].map(Cell::Integer)
        );
        assert!(is_noted(&frame, "`_key`"));
    }
    let record = r#"{"user": {"id": 1}, "event": {"ms": 5}}"#;
    for (name, json) in [("t.json", record), ("t.jsonl", by_row)] {
        assert_eq!(read(name, json.as_bytes(), &Reading::default()).rows, 1);
    }
    let lines: String = (0..2001).map(|number| format!("{{\"k{number}\": 1}}\n")).collect();
    let file = File::of_bytes("t.jsonl", lines.into()).unwrap();
    let refused = Frame::of_file(&file, None, &Reading::default(), &|_| true).err().unwrap();
    assert!(refused.message.contains("2000 different keys"));
}

#[test]
fn an_open_quote_is_refused_whatever_the_line_ends() {
    for end in ["\n", "\r", "\r\n"] {
        let file = File::of_bytes("t.csv", "a,b;c;;3;\"\nd;;3;\n".replace('\n', end).into()).unwrap();
        assert!(Frame::of_file(&file, None, &Reading::default(), &|_| true).is_err(), "{end:?}");
    }
}

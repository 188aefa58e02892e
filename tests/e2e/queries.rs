//! A query means what it says, or the result says why not.

use crate::support::*;

const SEEDS: usize = 150;

fn sql(project: &Project, query: &str) -> Ran {
    project.try_tool("data-analyst", "sql", json!({"query": query, "tables": {"t": "t.csv"}}))
}

fn is_same(ours: &str, theirs: &Value) -> bool {
    match theirs.as_f64().zip(ours.parse::<f64>().ok()) {
        Some((theirs, ours)) => (ours - theirs).abs() < 0.001,
        None => !theirs.is_number() && ours == theirs.as_str().unwrap_or_default(),
    }
}

#[test]
fn tables_in_many_dialects_give_what_duckdb_gives_or_are_refused() {
    let project = Project::new("");
    let script = checkout("tests/peers/dialects.py");
    let cases = project.program("python3", &[script.to_str().unwrap(), &SEEDS.to_string()]);
    let mut refused = 0;
    for case in serde_json::from_str::<Vec<Value>>(&cases).unwrap() {
        let request = json!({"query": case["query"], "tables": {"t": case["path"]}, "output": "result.md"});
        let ran = project.try_tool("data-analyst", "sql", request);
        if ran.code != Some(0) {
            assert_has!(ran.stderr, "is ambiguous");
            refused += 1;
            continue;
        }
        let table = project.text("result.md");
        let ours: Vec<_> = table.lines().skip(2).flat_map(|row| row[2..row.len() - 2].split(" | ")).collect();
        let theirs = serde_json::from_value::<Vec<Vec<Value>>>(case["rows"].clone()).unwrap().concat();
        let is_equal = ours.len() == theirs.len()
            && ours.iter().zip(&theirs).all(|(ours, theirs)| is_same(ours, theirs));
        assert!(is_equal || ran.stdout.contains("has years of two digits"), "{case}\n{}", ran.stdout);
    }
    assert!(refused * 10 < SEEDS, "{refused} were refused");
}

#[test]
fn text_that_a_query_uses_as_a_number_is_converted_noted_or_refused() {
    let project = Project::new("");
    project.file("t.csv", "hour,weight,size,done,day\n08,5 kg,10,yes,2024-03-01\n09,300 g,tbd,no,2024-03-09\n10,2 kg,30,yes,2025-01-01\n");
    let answered: [(&str, &[&str]); 9] = [
        ("SELECT count(*) FROM t WHERE hour > 9", &["| 1 |", "`hour` is text, and was taken as numbers"]),
        ("SELECT count(*) FROM t WHERE hour IN (8, 10)", &["| 2 |"]),
        ("WITH s(h) AS (SELECT hour FROM t) SELECT count(*) FROM s WHERE 9 >= h", &["| 2 |"]),
        (
            "SELECT avg(size), max(size), sum(size > 20) FROM t",
            &["| avg(size) |", "| 20 | 30 | 1 |", "`tbd`, it counted as NULL"],
        ),
        ("SELECT count(*) FROM t WHERE size > (SELECT avg(size) FROM t)", &["| 1 |"]),
        ("SELECT count(*) FROM t WHERE strftime('%Y', day) = 2024", &["| 2 |"]),
        ("SELECT count(*) FROM t WHERE done = true", &["| 0 |", "`yes`, which equals no number"]),
        ("SELECT sum(CAST(weight AS REAL)) FROM t", &["CAST took only the leading digits"]),
        ("SELECT sum(replace(weight, ' kg', '')) FROM t WHERE weight LIKE '% kg'", &["| 7 |"]),
    ];
    for (query, parts) in answered {
        let text = sql(&project, query).exits(0).stdout;
        parts.iter().for_each(|part| assert_has!(text, part));
    }
    for query in [
        "SELECT sum(weight) FROM t",
        "SELECT w * 2 FROM (SELECT weight AS w FROM t)",
        "SELECT max(day) - min(day) FROM t",
        "SELECT count(*) FROM t WHERE day BETWEEN 2024 AND 2025",
        "SELECT count(*) FROM t WHERE done",
    ] {
        assert_has!(sql(&project, query).exits(1).stderr, "and the query uses it as a number");
    }
}

#[test]
fn a_literal_is_read_as_the_cells_of_its_column_are() {
    let project = Project::new("");
    project.file("t.csv", "at;day;clock;paid;sum\n2024-03-01T00:00:00;25.03.2024;9:30;TRUE;1.200,50\n2024-03-01T13:00:00;26.03.2024;10:15;FALSE;3,00\n");
    for condition in [
        "at >= '2024-03-01T12:00'",
        "at >= '2024-03-01 12:00:00'",
        "at = '2024-03-01 00:00:00'",
        "at = '2024-03-01T14:00:00+01:00'",
        "at > date('2024-03-01')",
        "day = '25.03.2024'",
        "day >= datetime('2024-03-26')",
        "clock > '9:45'",
        "paid = 'TRUE'",
        "paid",
        "sum = '1.200,50'",
    ] {
        assert_has!(
            sql(&project, &format!("SELECT count(*) FROM t WHERE {condition}")).exits(0).stdout,
            "| 1 |"
        );
    }
    assert_has!(
        sql(&project, "SELECT paid, at FROM t WHERE at <= '2024-03-01'").stdout,
        "| true | 2024-03-01 00:00:00 |",
        "stands for its midnight"
    );
}

#[test]
fn an_output_replaces_no_file_of_a_glob_and_no_sheet_that_was_read() {
    let project = Project::new("");
    project.file("d/jan.csv", "k,n\na,10\n").file("d/feb.csv", "k,n\na,20\n");
    project.python("b = openpyxl.Workbook(); b.active.title = 'Data'; b.active.append(['n']); b.active.append([1]); b.save('b.xlsx')");
    let write = |table: &str, output: &str, sheet: Option<&str>| {
        project.try_tool("data-analyst", "sql", json!({"query": "SELECT sum(n) n FROM t", "tables": {"t": table}, "output": output, "sheet": sheet}))
    };
    assert_has!(
        write("d/*.csv", "d/sum.csv", None).exits(0).stdout,
        "d/*.csv matches d/sum.csv",
        "has 2 files"
    );
    for (table, output, sheet) in
        [("d/*.csv", "d/sum.csv", None), ("d/*.csv", "./d/jan.csv", None), ("b.xlsx", "b.xlsx", Some("data"))]
    {
        assert_has!(write(table, output, sheet).exits(1).stderr, "a file that is being read");
    }
    assert_eq!([project.text("d/sum.csv"), project.text("d/jan.csv")], ["n\n30\n", "k,n\na,10\n"]);
    write("b.xlsx#Data", "b.xlsx", Some("Sum")).exits(0);
}

#[test]
fn a_replaced_sheet_leaves_no_stale_result_in_the_sheets_that_read_it() {
    let project = Project::new("");
    project.file("t.csv", "v\n10\n20\n").python(
        "import xlsxwriter
with xlsxwriter.Workbook('b.xlsx') as b:
    b.define_name('figures', '=Data!$A:$A')
    for name, formula, result in [('End', '=Sum!A1*2', 6), ('Sum', '=SUM(figures)', 3), ('Apart', '=1+1', 2)]: b.add_worksheet(name).write_formula('A1', formula, None, result)
    b.add_worksheet('Data').write_column('A1', ['v', 1, 2])",
    );
    let request =
        json!({"query": "SELECT * FROM t", "tables": {"t": "t.csv"}, "output": "b.xlsx", "sheet": "Data"});
    assert_has!(project.tool("data-analyst", "sql", request), "formulas in Sum, End read the replaced sheet");
    let results = |path: &str| {
        project.python(&format!(
            "print([s['A1'].value for s in openpyxl.load_workbook('{path}', data_only=True)])"
        ))
    };
    assert_eq!(results("b.xlsx"), "[None, None, 2, 'v']");
    project.libreoffice("b.xlsx", "xlsx");
    assert_eq!(results("converted/b.xlsx"), "[60, 30, 2, 'v']");
}

#[test]
fn a_literal_is_read_by_its_own_column_whatever_else_has_that_name() {
    let project = Project::new("");
    project
        .file("a.csv", "id,day\n1,03/04/2024\n7,04/03/2024\n3,03/25/2024\n")
        .file("b.csv", "id,name\n007,Bond\n012,Kim\n");
    for query in [
        "SELECT name FROM b WHERE id = '007'",
        "SELECT x.name FROM a, b x WHERE x.id = '007' AND a.id = '1.0'",
        "WITH one AS (SELECT * FROM b), two AS (SELECT * FROM a) SELECT name FROM one WHERE id = '007'",
        "SELECT name FROM (SELECT b.id, name FROM a, b WHERE a.id = 1) WHERE id = '007'",
        "SELECT name FROM b WHERE EXISTS (SELECT 1 FROM a WHERE id = '1.0') AND id = '007'",
        "SELECT 'Bond' FROM (SELECT printf('%03d', id) AS id FROM a) WHERE id = '007'",
        "SELECT 'Bond' FROM a WHERE date(day) = '03/04/2024' AND id = 1",
        "WITH m(id) AS (SELECT id FROM a) SELECT 'Bond' FROM m WHERE id = '$7'",
        "WITH m(day) AS (SELECT day FROM a) SELECT 'Bond' FROM m WHERE day = '03/25/2024'",
        "SELECT 'Bond' FROM (SELECT coalesce(day, '') AS day FROM a) WHERE day = '03/25/2024'",
        "SELECT 'Bond' FROM (SELECT day FROM a UNION ALL SELECT NULL AS day) WHERE day = '03/25/2024'",
        "WITH k AS (SELECT name FROM b WHERE name < 'C') SELECT name FROM a, k WHERE id = '1.0'",
        "WITH s AS (SELECT max(id) AS top FROM a) SELECT name FROM b WHERE +id = (SELECT top FROM s)",
    ] {
        let result = project.tool(
            "data-analyst",
            "sql",
            json!({"query": query, "tables": {"a": "a.csv", "b": "b.csv"}}),
        );
        assert!(result.contains("| Bond |\n(1 row)"), "{query}\n{result}");
    }
}

#[test]
fn the_files_of_a_glob_share_their_notes_and_must_share_their_unit() {
    let project = Project::new("");
    for number in 0..30 {
        project.file(&format!("m/{number}.csv"), "item,amount\na,$10\nb,$25\n");
    }
    let request = json!({"query": "SELECT sum(amount) FROM t", "tables": {"t": "m/*.csv"}});
    let result = project.tool("data-analyst", "sql", request.clone());
    assert_has!(result, "| 1050 |", "is in $; so it is in 30 files");
    project.file("m/z.csv", "item,amount\na,€10\n");
    assert_has!(project.tool_error("data-analyst", "sql", request), "mix units in `amount` ($, €)");
}

#[test]
fn a_written_result_loses_no_column_and_names_the_text_that_it_guards() {
    let project = Project::new("");
    project.file("t.csv", "id,phone\n1,@ann\n");
    let write = |output: &str| {
        let request =
            json!({"query": "SELECT id, 2 AS id, phone FROM t", "tables": {"t": "t.csv"}, "output": output});
        project.tool("data-analyst", "sql", request)
    };
    assert_lacks!(write("o.json"), "apostrophe");
    assert_eq!(project.text("o.json").trim(), r#"[{"id":1,"id_2":2,"phone":"@ann"}]"#);
    assert_has!(write("o.csv"), "`@ann` got an apostrophe");
}

#[test]
fn a_workbooks_times_are_as_exact_as_it_shows_them_in_each_format() {
    let project = Project::new("");
    project.python(
        "b = openpyxl.Workbook(); b.active.append(['start', 'lap', 'fee']); b.active.append([8.5 / 24, 83.45 / 86400, 5])
for cell, format in zip(b.active[2], ['hh:mm', 'mm:ss.00', '$0.00']): cell.number_format = format
b.save('t.xlsx')",
    );
    project.libreoffice("t.xlsx", "ods");
    for file in ["t.xlsx", "converted/t.ods"] {
        assert_has!(
            project.tool("extractor", "extract", json!({"file_path": file})),
            "| 08:30:00 | 00:01:23.450 |"
        );
    }
    let copy = project.tool("extractor", "extract", json!({"file_path": "t.xlsx", "output": "o.xlsx"}));
    assert_has!(copy, "without their formats, so $5.00 is 5");
}

//! The `doc-editor`. Other programs read what it writes.

use crate::support::*;

const CONTRACT: &str = "
import io, PIL.Image
picture = io.BytesIO(); PIL.Image.new('RGB', (9, 9)).save(picture, 'png')
d = docx.Document(); d.sections[0].header.paragraphs[0].text = 'Acme Ltd'
d.add_heading('Parties', 1); p = d.add_paragraph('Between '); p.add_run('Ac').bold = True; p.add_run('me Ltd'); p.add_run(' and you.').italic = True
d.add_comment(p.runs[0], 'Check', author='Legal'); d.add_picture(picture)
d.add_heading('Fees', 1); d.add_paragraph('Old fee.'); d.add_heading('Late fees', 2); d.add_paragraph('Old rate.')
d.add_heading('End', 1); d.add_paragraph('Last', 'List Number'); d.save('a.docx')";
const CHANGED_PARTS: &str = "a, b = map(zipfile.ZipFile, ['a.docx', 'b.docx']); print(sorted(n for n in a.namelist() if a.read(n) != b.read(n)))";
const NOTES: &str = "# Straße & <b>\n\nSome **bold** and a [link](https://example.com/?a&b).\n\n1. one\n2. two\n\n- dot\n\n| k | v |\n|---|---|\n| a | 1 |\n";

fn edit(project: &Project, tool: &str, arguments: Value) -> String {
    project.tool("doc-editor", tool, arguments)
}

#[test]
fn text_is_replaced_across_runs_and_all_else_keeps_its_bytes() {
    let project = Project::new("");
    project.python(CONTRACT);
    let mut request = json!({"file_path": "a.docx", "old_string": "Acme Ltd", "new_string": "B & Co Ltd", "output": "b.docx"});
    assert_has!(project.tool_error("doc-editor", "replace_text", request.clone()), "2 times");
    request["replace_all"] = true.into();
    edit(&project, "replace_text", request);
    assert_eq!(project.python(CHANGED_PARTS), "['word/document.xml', 'word/header1.xml']");
    let runs = project.python(
        "print([(r.text, r.bold, r.italic) for r in docx.Document('b.docx').paragraphs[1].runs if r.text])",
    );
    assert_eq!(
        runs,
        "[('Between ', None, None), ('B & Co', True, None), (' Ltd', None, None), (' and you.', None, True)]"
    );
}

#[test]
fn each_word_keeps_its_format_between_two_changes_and_in_writing_without_spaces() {
    let project = Project::new("");
    let cases = [
        (
            ["Pay 500 to ", "Acme", " by March."],
            "500 to Acme by March",
            "600 to Acme by April",
            "Pay 600 to **Acme** by April.",
        ),
        (["From ", "Monday", " on"], "From Monday on", "Until Friday on", "Until **Friday** on"),
        (
            ["本季度", "总收入", "为五百万元。"],
            "本季度总收入为五百万元",
            "上季度总收入为六百万元",
            "上季度**总收入**为六百万元。",
        ),
    ];
    for (runs, old, new, expected) in cases {
        project.python(&format!(
            "d = docx.Document(); p = d.add_paragraph()\nfor n, text in enumerate({}): p.add_run(text).bold = n == 1\nd.save('a.docx')",
            json!(runs)
        ));
        edit(&project, "replace_text", json!({"file_path": "a.docx", "old_string": old, "new_string": new}));
        assert_eq!(edit(&project, "read_document", json!({"file_path": "a.docx"})).trim(), expected);
    }
}

#[test]
fn a_word_section_is_read_rewritten_inserted_and_deleted() {
    let project = Project::new("");
    project.python(CONTRACT);
    assert_eq!(
        edit(&project, "read_document", json!({"file_path": "a.docx", "outline": true})),
        "#1 Parties\n#2 Fees\n  #3 Late fees\n#4 End\n"
    );
    assert_eq!(
        edit(&project, "read_document", json!({"file_path": "a.docx", "section": "#3"})),
        "## Late fees\n\nOld rate.\n"
    );
    edit(
        &project,
        "edit_section",
        json!({"file_path": "a.docx", "section": "fees", "content": "New *fee*.", "output": "b.docx"}),
    );
    assert_eq!(project.python(CHANGED_PARTS), "['word/document.xml']");
    edit(
        &project,
        "edit_section",
        json!({"file_path": "b.docx", "section": "Fees", "action": "insert_after", "content": "# Law\n\n1. Ours"}),
    );
    edit(&project, "edit_section", json!({"file_path": "b.docx", "section": "End", "action": "delete"}));
    let seen = project.python("d = docx.Document('b.docx'); print([(p.style.name, p.text) for p in d.paragraphs[3:]], len(d.inline_shapes), len(d.comments))");
    assert_eq!(
        seen,
        "[('Heading 1', 'Fees'), ('Normal', 'New fee.'), ('Heading 1', 'Law'), ('List Number', 'Ours')] 1 1"
    );
    assert_has!(project.libreoffice("b.docx", "txt").text("converted/b.txt"), "1. Ours");
}

#[test]
fn markdown_is_edited_in_place_with_its_own_line_ends() {
    let project = Project::new("");
    project.file(
        "a.md",
        "\u{feff}# A\r\n\r\n```\r\n# not a heading\r\n```\r\n\r\nB\r\n=\r\nold  \r\n\r\n# C\r\nkept\r\n",
    );
    edit(&project, "edit_section", json!({"file_path": "a.md", "section": "B", "content": "one\ntwo"}));
    edit(
        &project,
        "replace_text",
        json!({"file_path": "a.md", "old_string": "one\ntwo", "new_string": "1\n2"}),
    );
    edit(&project, "edit_section", json!({"file_path": "a.md", "section": "A", "action": "delete"}));
    assert_eq!(project.text("a.md"), "\u{feff}B\r\n=\r\n\r\n1\r\n2\r\n\r\n# C\r\nkept\r\n");
    let error = project.tool_error(
        "doc-editor",
        "edit_section",
        json!({"file_path": "a.md", "section": "D", "content": ""}),
    );
    assert_has!(error, "no section is named `D`", "#2 C");
}

#[test]
fn conversions_keep_the_structure_and_text_stays_text() {
    let project = Project::new("");
    project.file("a.md", NOTES).file("b.md", "[x](javascript:alert(1)) <script>y</script>");
    let convert = |from: &str, to: &str| edit(&project, "convert", json!({"file_path": from, "output": to}));
    for (from, to) in [
        ("a.md", "a.docx"),
        ("a.docx", "back.md"),
        ("a.docx", "a.html"),
        ("a.html", "a.pdf"),
        ("b.md", "b.html"),
    ] {
        convert(from, to);
    }
    assert_eq!(project.text("back.md"), NOTES.replace("two\n\n", "two\n"));
    assert_eq!(
        project.python(
            "d = docx.Document('a.docx'); print(d.paragraphs[0].style.name, d.tables[0].cell(1, 1).text)"
        ),
        "Heading 1 1"
    );
    assert_has!(project.program("pdftotext", &["a.pdf", "-"]), "Straße & <b>", "Some bold and a link.");
    assert_has!(convert("a.pdf", "pdf.md"), "layout, fonts and pictures are lost");
    assert_has!(project.text("pdf.md"), "| k | v |\n|---|---|\n| a | 1 |");
    assert_lacks!(project.text("b.html"), "<script", "javascript:");
}

#[test]
fn text_between_two_rules_is_front_matter_only_at_the_start() {
    let project = Project::new("");
    project.file(
        "a.md",
        "---\n# a comment\nkey: 1\n---\n## Intro\n\nOld.\n\n---\n## Prices\n500\n\n---\n## Terms\n",
    );
    edit(&project, "edit_section", json!({"file_path": "a.md", "section": "#1", "content": "New."}));
    assert_has!(project.text("a.md"), "key: 1", "New.\n\n## Prices\n500");
    project.file("b.md", "---\nkey: 1\n---\nOne\n\n---\nfee: 500\n\n---\nTwo\n");
    let said = edit(&project, "convert", json!({"file_path": "b.md", "output": "b.html"}));
    assert_has!(said, "front matter is left out");
    assert_has!(project.text("b.html"), "fee: 500");
    assert_lacks!(project.text("b.html"), "key");
}

#[test]
fn a_section_is_found_by_its_own_number_and_by_no_other() {
    let project = Project::new("");
    project.file("a.md", "# Results\n\nall\n\n# 2024 Results\n").python(
        "d = docx.Document(); d.styles['Heading 1'].element.pPr.append(d.styles['List Number'].element.pPr.numPr)
for title in ['Fees', 'Law']: d.add_heading(title, 1)
d.save('a.docx')",
    );
    for (file, section) in [("a.md", "2023 Results"), ("a.docx", "1. Law")] {
        let request = json!({"file_path": file, "section": section, "action": "delete"});
        assert_has!(project.tool_error("doc-editor", "edit_section", request), "no section is named");
    }
    assert_eq!(
        edit(&project, "read_document", json!({"file_path": "a.docx", "section": "2. Law"})),
        "# 2. Law\n"
    );
}

#[test]
fn a_heading_in_a_content_control_starts_a_section() {
    let project = Project::new("");
    project.python(
        "d = docx.Document(); d.add_heading('End', 1); d.add_paragraph('Old.')
control, content = map(docx.oxml.OxmlElement, ['w:sdt', 'w:sdtContent']); control.append(content)
content.extend([d.add_heading('Sources', 1)._p, d.add_paragraph('A book.')._p])
d.add_paragraph('A page.')._p.addprevious(control); d.save('a.docx')",
    );
    let read = || edit(&project, "read_document", json!({"file_path": "a.docx"}));
    edit(&project, "edit_section", json!({"file_path": "a.docx", "section": "End", "content": "New."}));
    assert_eq!(read(), "# End\n\nNew.\n\n# Sources\n\nA book.\n\nA page.\n");
    edit(&project, "edit_section", json!({"file_path": "a.docx", "section": "Sources", "content": "None."}));
    assert_eq!(read(), "# End\n\nNew.\n\n# Sources\n\nNone.\n");
    assert_eq!(
        project.python("print([p.text for p in docx.Document('a.docx').paragraphs])"),
        "['End', 'New.']"
    );
}

#[test]
fn a_replacement_takes_no_raised_digit_for_a_level_one_and_leaves_hidden_text() {
    let project = Project::new("");
    project.python(
        "d = docx.Document(); p = d.add_paragraph('Room 102 holds 10'); p.add_run('2').font.superscript = True
p.add_run(' 102').font.hidden = True; d.save('a.docx')",
    );
    for (old, new) in [("102", "205"), ("10²", "20²")] {
        edit(&project, "replace_text", json!({"file_path": "a.docx", "old_string": old, "new_string": new}));
    }
    assert_eq!(project.python("print(docx.Document('a.docx').paragraphs[0].text)"), "Room 205 holds 202 102");
}

#[test]
fn a_conversion_takes_no_text_for_a_mark_and_changes_no_number() {
    let project = Project::new("");
    project.python(
        r"d = docx.Document(); d.add_heading('2*3*4', 1)
for text in ['- 5 degrees', '3. three', '7. seven']: d.add_paragraph(text)
d.add_paragraph('9 items', 'List Bullet')
p = d.add_paragraph(); p.add_run('Due:').bold = True; p.add_run('100')
for cell, text in zip(d.add_table(1, 2).rows[0].cells, ['20*30*40', r'\\srv\_a']): cell.text = text
d.save('a.docx')",
    );
    for (from, to) in [("a.docx", "a.pdf"), ("a.pdf", "b.pdf")] {
        edit(&project, "convert", json!({"file_path": from, "output": to}));
        let text = project.program("pdftotext", &["-layout", to, "-"]);
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(words, r"2*3*4 - 5 degrees 3. three 7. seven • 9 items Due:100 20*30*40 \\srv\_a", "{to}");
    }
}

#[test]
fn pdf_pages_are_merged_split_and_turned_and_the_rest_is_left_behind() {
    let project = Project::new("");
    project.python(
        "from reportlab.pdfgen.canvas import Canvas
for name, password in [('a', None), ('b', 'sesame')]:
    c = Canvas(name + '.pdf', pageCompression=0, encrypt=password)
    for n in '123': c.bookmarkPage(n); c.linkAbsolute('', '2', (0, 0, 9, 9)); c.drawString(72, 700, 'page-' + name + n); c.showPage()
    c.save()",
    );
    let inputs = json!([{"file_path": "b.pdf", "pages": "2", "password": "sesame", "rotate": 90}, {"file_path": "a.pdf", "pages": "3,1"}]);
    edit(&project, "pdf_pages", json!({"inputs": inputs, "output": "c.pdf"}));
    assert_eq!(
        project.program("pdftotext", &["c.pdf", "-"]).split_whitespace().collect::<Vec<_>>(),
        ["page-b2", "page-a3", "page-a1"]
    );
    assert_has!(project.program("pdfinfo", &["c.pdf"]).replace(' ', ""), "Pagerot:90");
    let bytes = std::fs::read(project.path("c.pdf")).unwrap();
    assert_lacks!(String::from_utf8_lossy(&bytes), "page-a2");
    let in_place = json!({"inputs": [{"file_path": "b.pdf", "password": "sesame"}], "output": "./b.pdf"});
    assert_has!(project.tool_error("doc-editor", "pdf_pages", in_place), "being read");
    assert_has!(
        project.tool_error(
            "doc-editor",
            "pdf_pages",
            json!({"inputs": [{"file_path": "b.pdf"}], "output": "d.pdf"})
        ),
        "locked"
    );
}

use rand::RngExt;

use super::*;
use crate::api::StockView;
use crate::cli::stock::export::{CSV_HEADER, csv_rows};
use crate::model::seeded::{Pick, Seed, seeds};

const SHOPIFY: &str = "Handle,SKU,Location,On hand
mug,MUG-1,Main,12
mug,MUG-1,Annex,3
cup,,Main,4
tea,TEA-1,Main,-2
pot,POT-1,Main,not stocked
jar,JAR-1,Main,
tin,TIN-1,Main,2.5
box,BOX-1,Main,\"1,200\"
";

/// The good rows as `sku=quantity`, and the report.
fn read(text: &str, may_sum: bool) -> (Vec<String>, Vec<String>) {
    let mut rows = parse(text.as_bytes(), &Choice::default()).unwrap();
    rows.merge_repeats(may_sum);
    let good = rows.good.iter().map(|row| format!("{}={}", row.sku, row.quantity)).collect();
    (good, rows.report().collect())
}

fn refusal(text: &str) -> String {
    parse(text.as_bytes(), &Choice::default()).err().expect("the file is refused")
}

#[test]
fn each_bad_row_has_its_own_line_and_cause() {
    let causes = [
        "line 3 too",
        "line 2 too",
        "SKU is empty",
        "below 0",
        "not stocked",
        "is empty",
        "a fraction;",
        "thousands",
    ];
    for line_end in ["\n", "\r\n", "\r"] {
        let (good, report) = read(&SHOPIFY.replace('\n', line_end), false);
        assert!(good.is_empty() && report.len() == causes.len(), "{report:#?}");
        for ((said, cause), line) in report.iter().zip(causes).zip(2..) {
            assert!(said.starts_with(&format!("line {line}: ")) && said.contains(cause), "{said}");
        }
    }
    assert_eq!(read(SHOPIFY, true).0, ["MUG-1=15"]);
}

#[test]
fn tables_as_people_save_them_give_the_same_rows() {
    for text in [
        "sku,quantity\n007,3\nmug,1200",
        "\u{feff}SKU;Qty\r\n'007;3,00\r\n;\r\nmug;1200,000\r\n",
        "Stock on 1 March, 2026\n\n SKU \t Name\tON_HAND\n=\"007\"\t\"a\nb\"\t3.0000\n\n mug \t\t +1200 \n",
        "sep=,\nID,SKU,In stock?,Stock,Low stock amount,,\n1, \"007\" ,1, \"3\",2\n2,mug,1,1200,,,\n",
        "Variant SKU,Variant Inventory Qty\n'007,3\nmug,1200\n",
        "[\n{\"sku\":\"007\",\"quantity\":3},\n{\"sku\":\"mug\",\"quantity\":1200}]",
    ] {
        assert_eq!(read(text, false), (vec!["007=3".into(), "mug=1200".into()], vec![]), "{text}");
    }
    assert_eq!(
        read(r#"{"sku":40123456789012345678,"quantity":1}"#, false).0,
        ["40123456789012345678=1"]
    );
}

#[test]
fn a_cell_that_could_mean_two_things_is_refused() {
    for row in
        ["a,1.200", "a,12.000", "a,1 200", "a,1,200", "a,1e3", "a,(2)", "Total,9", "4.01E+12,1"]
    {
        let (good, report) = read(&format!("sku,quantity\n\n{row}"), true);
        assert!(good.is_empty() && report[0].starts_with("line 3: "), "{row}: {report:?}");
    }
}

#[test]
fn a_sum_is_never_made_of_some_of_the_counts() {
    let (good, report) = read("sku,qty\na,5\na,-2\nb,5\nb,not stocked\nb,1", true);
    assert_eq!(good, ["b=6"]);
    assert_eq!(report[0], "line 2: \"a\" is on line 3 too, which is bad");
    for text in [
        "sku,qty\na,5\na,",
        "sku,qty,name\na,5,x\na,1,200,",
        "{\"sku\":\"a\",\"quantity\":5}\n{\"sku\":\"a\",\"qty\":1}",
    ] {
        assert!(read(text, true).0.is_empty(), "{text}");
    }
}

#[test]
fn a_choice_of_columns_is_reported_or_asked_for() {
    assert!(refusal("SKU,Available,On hand\na,1,2").contains("--quantity-column"));
    assert!(refusal("SKU,Count\na,1").contains("no quantity column among \"SKU\", \"Count\""));
    assert!(refusal("a,1\nb,2").contains("no header"));
    assert!(refusal("sku,qty,name\na,1,\"12 inch\nb,2,x\n").contains("line 2 opens a quote"));
    let (good, report) = read("sku,available,quantity\na,1,2", false);
    assert!(good == ["a=2"] && report[0].ends_with("took \"quantity\""), "{report:?}");
}

#[test]
fn a_quote_that_is_not_escaped_joins_no_rows_and_no_cells() {
    let file = |delimiter, last: &str| {
        format!("sku|title|quantity\nA|\"Best mug|1\nB|Towel|2\nC|{last}|3\n")
            .replace('|', delimiter)
    };
    for last in ["Plate 10\" blue", "Plate", "\"Big\" plate"] {
        assert_eq!(
            read(&file("\t", last), false),
            (vec!["A=1".into(), "B=2".into(), "C=3".into()], vec![])
        );
        assert!(refusal(&file(",", last)).contains("line 2 opens a quote"), "{last}");
    }
    // These are good CSV too, of one row with a long title.
    for delimiter in ["\t", ",", ";"] {
        assert!(refusal(&file(delimiter, "Plate 10\"")).contains("line 2 opens a quote"));
    }
    for text in ["sku,title,qty,size,price\nA,\"Best mug,1,10\",5", "sku,qty\n\"A\"1,5"] {
        let (good, report) = read(text, false);
        assert!(good.is_empty() && report[0].contains("a quote"), "{report:?}");
    }
    assert_eq!(read("sku,title,qty\nA,\"Red, big\nnice, \"\"cheap\"\"\",3", false).0, ["A=3"]);
    for description in ["\"Big\nmug\",9.99", "\"Mug\nDishwasher safe,\nmicrowave safe\",9"] {
        assert_eq!(read(&format!("sku,qty,text,price\nA,5,{description}"), false).0, ["A=5"]);
    }
    let wrapped = "sku\ttitle\tqty\n\"A\"\t\"Plate 10\" blue\"\t3\n\"B\"\t\"Towel\"\t2";
    assert_eq!(read(wrapped, false).0, ["A=3", "B=2"]);
    for text in [
        "sku\ttitle\tqty\nA\t\"Best mug\tnone\nC\tPlate 10\"\t3",
        "sku,title,qty\nA,\"Best mug,N/A\nC,Plate 10\",3",
        "sku,qty,title,note\nA,1,\"Best mug\nC,3,Plate 10\"",
    ] {
        assert!(refusal(text).contains("line 2 opens a quote"), "{text}");
    }
}

#[test]
fn a_file_that_is_not_utf_8_is_refused_even_where_its_skus_pass_for_it() {
    let (file, ..) = encoding_rs::GBK.encode("sku,name,quantity\n女鞋-38,红色高跟鞋,3");
    assert!(parse(&file, &Choice::default()).err().unwrap().contains("not UTF-8, as line 2"));
}

#[test]
fn a_file_with_committed_units_needs_its_column_named() {
    let text = "SKU,Committed (not editable),On hand\nmug,4,10";
    assert!(refusal(text).contains("sold but not shipped"));
    let choice = Choice { quantity_column: Some("on hand".into()), ..Choice::default() };
    assert_eq!(parse(text.as_bytes(), &choice).unwrap().good[0].quantity, 10);
}

#[test]
fn near_matches_are_told_from_other_skus() {
    use near_matches::essence;
    for (one, other) in [
        ("mug-1", "MUG\u{2013}1 "),
        ("123", "00123"),
        ("120.0", "'0120"),
        ("caf\u{e9}", "cafe\u{301}"),
    ] {
        assert_eq!(essence(one), essence(other));
    }
    for (one, other) in [("mug-1", "mug-10"), ("120", "12"), ("1.5", "15"), ("mug-1", "mug1")] {
        assert_ne!(essence(one), essence(other));
    }
}

#[test]
fn an_export_reads_back_the_same_and_has_no_formula() {
    let pieces =
        ["'", "\"", "=", "+", "-", "@", " ", ",", ";", "0", "7", "é", "mar", "E+", "total", "sku"];
    for Seed { mut random, _report } in seeds(2000) {
        let sku: String = (0..random.random_range(1..5)).map(|_| random.pick(pieces)).collect();
        let row = csv_rows(&[StockView {
            sku: sku.clone(),
            quantity: 3,
            per_buyer: Some(2),
            ..StockView::default()
        }]);
        assert!(row[1] == b'\'' || !row[1].is_ascii() || row[1].is_ascii_alphabetic(), "{sku}");
        let rows = parse(&[CSV_HEADER.as_bytes(), &row].concat(), &Choice::default()).unwrap();
        assert_eq!(rows.good, [Row { line: 2, sku: sku.into(), quantity: 3, per_buyer: Some(2) }]);
    }
}

#[test]
fn no_damaged_file_crashes_the_reader() {
    let samples = [
        SHOPIFY,
        "{\"sku\":\"é\",\"quantity\":1}\r\n{\"sku\":2,\"quantity\":\"3\"}",
        "[{\"sku\":1,\n\"quantity\":1}]",
    ];
    for Seed { mut random, _report } in seeds(5000) {
        let mut file = random.pick(samples).as_bytes().to_vec();
        for _ in 0..random.random_range(1..6) {
            let start = random.random_range(0..=file.len());
            let end = file.len().min(start + random.random_range(0..4));
            let piece = random.pick([
                "",
                "\"",
                "'",
                ",",
                ";",
                "\r",
                "\n",
                "é",
                "\u{feff}",
                "-",
                "9999999999999999999",
            ]);
            file.splice(start..end, piece.bytes().skip(random.pick([0, 0, 1])));
        }
        if let Ok(mut rows) = parse(&file, &Choice::default()) {
            rows.merge_repeats(true);
            assert!(rows.good.is_sorted_by(|a, b| a.sku < b.sku));
            assert!(rows.good.iter().all(|row| crate::written::is_name(&row.sku)));
        }
    }
}

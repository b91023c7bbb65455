//! `resilience -o html` in headless Chromium. The checks share one browser.

mod browser;

use serde_json::{Value, json};
use testbed::{
    Build, Misplaced, ZONE, assert_contains_all, build_node, build_pod, parse_yaml_documents,
    write_list,
};

use self::browser::Browser;

const ESCAPE_KEY: &str = "\u{e00c}";
const RIGHT_ARROW_KEY: &str = "\u{e014}";
const ENTER_KEY: &str = "\u{e007}";
const ROW_NAMES: &str = "#rows .link";

fn render_report(objects: &[Value], flags: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    write_list(file.path(), objects);
    let misplaced = Misplaced::new(env!("CARGO_BIN_EXE_misplaced"), "/nonexistent/kubeconfig");
    let output = misplaced.run_command(
        &[
            &[
                "resilience",
                "-o",
                "html",
                "-f",
                file.path().to_str().unwrap(),
            ],
            flags,
        ]
        .concat(),
    );
    assert_eq!(output.stderr, "");
    output.stdout
}

fn render_shop(flags: &[&str]) -> String {
    render_report(
        &parse_yaml_documents(include_str!("../../examples/shop.yaml")),
        flags,
    )
}

#[test]
fn the_report_works_in_a_browser() {
    let browser = Browser::start();
    let checks = [
        check_figures,
        check_selection,
        check_table,
        check_media,
        check_scope,
        check_hostile_names,
        check_large_cluster,
    ];
    for check in checks {
        browser.open_page(&render_shop(&[]));
        check(&browser);
        assert_eq!(browser.take_console_messages(), json!([]));
        assert_eq!(
            browser.evaluate_expression("performance.getEntriesByType('resource').length"),
            0
        );
    }
    check_content_security_policy(&browser);
}

fn check_figures(browser: &Browser) {
    assert_eq!(
        browser.list_texts(".figure"),
        [
            "4 of 7 workloads survive any node 1 down · 2 interrupted · 2 degraded",
            "3 of 7 workloads survive any zone 2 down · 2 interrupted · 3 degraded",
            "1 of 4 nodes can be drained now 3 blocked",
            "6 of 7 workloads roll out safely 1 blocked",
        ]
    );
    assert_eq!(
        browser.list_texts(".node")[..2],
        ["node-1 CPU 69% mem 53%", "node-4 ✕ CPU 44% mem 41%"]
    );
    assert_eq!(
        browser.list_texts("#details .link"),
        ["node-4", "node-2", "node-3"]
    );
}

fn check_selection(browser: &Browser) {
    browser.click_element(".zone-header");
    assert_eq!(browser.list_texts("#details h2"), ["zone a"]);
    assert_eq!(
        browser.list_texts("#details .entry"),
        [
            "shop/queue ✕ Down",
            "ml/ranker ✕ Down",
            "shop/api ▽ Degraded",
            "shop/web ▽ Degraded",
            "shop/db ▽ Degraded"
        ]
    );
    assert_eq!(
        browser.list_texts(ROW_NAMES),
        ["ml/ranker", "shop/queue", "shop/db", "shop/api", "shop/web"]
    );

    browser.click_element(".node[title^=node-3]");
    assert_eq!(
        browser.list_texts("#details .entry"),
        [
            "shop/pay ! Interrupted",
            "shop/db ▽ Degraded",
            "shop/db ■ Blocked",
            "shop/pay ■ Blocked"
        ]
    );

    browser.send_keys("body", ESCAPE_KEY);
    assert_eq!(browser.list_texts("#details h2"), ["Overview"]);
    browser.click_element("#rows tr:last-child .link");
    assert_eq!(browser.list_texts("#details h2"), ["shop/web"]);
    assert_eq!(
        browser.list_texts("#details .entry")[..2],
        ["node-1 zone a · 2 pods", "node-2 zone b · 1 pod"]
    );
    assert_eq!(
        browser.list_texts(".highlighted .node-name"),
        ["node-1 2 pods", "node-2 1 pod"]
    );
}

fn check_table(browser: &Browser) {
    let worst_first = [
        "ml/ranker",
        "shop/queue",
        "shop/pay",
        "shop/db",
        "shop/cart",
        "shop/api",
        "shop/web",
    ];
    assert_eq!(browser.list_texts(ROW_NAMES), worst_first);
    let mut by_name = worst_first;
    by_name.sort_unstable();
    browser.click_element("th button");
    assert_eq!(browser.list_texts(ROW_NAMES), by_name);
    by_name.reverse();
    browser.click_element("th button");
    assert_eq!(browser.list_texts(ROW_NAMES), by_name);

    browser.send_keys("#text-filter", "SHOP volume");
    assert_eq!(browser.list_texts(ROW_NAMES), ["shop/queue", "shop/db"]);
    browser.click_element("#outcome-filter option:nth-child(3)");
    assert_eq!(browser.list_texts(ROW_NAMES), ["shop/queue"]);
}

fn check_media(browser: &Browser) {
    let get_text_color = |media, color_scheme| {
        browser.emulate_media(media, color_scheme);
        browser.evaluate_expression("getComputedStyle(document.body).color")
    };
    let light = get_text_color("screen", "light");
    assert_ne!(get_text_color("screen", "dark"), light);
    assert_eq!(get_text_color("print", "dark"), light);
    browser.emulate_media("", "light");
}

/// The map keeps the nodes that run no selected workload, and claims nothing about their drains.
fn check_scope(browser: &Browser) {
    browser.open_page(&render_shop(&["-n", "ml"]));
    assert_contains_all(
        &browser.list_texts("#provenance")[0],
        &["UTC · namespace ml"],
    );
    assert_eq!(browser.list_texts(ROW_NAMES), ["ml/ranker"]);
    assert_eq!(
        browser.evaluate_expression(
            "[...document.querySelectorAll('.node')].map(node => node.dataset.drain)"
        ),
        json!(["", "Blocked", "", ""])
    );
}

fn check_hostile_names(browser: &Browser) {
    let name = r#"</script><!--<script>document.title=1</script><img src=x onerror="document.title=1">'&amp;${1}"#;
    let owner = json!([{"kind": name, "name": name, "controller": true}]);
    let build_replica = |suffix| {
        build_pod(name, &format!("{name}{suffix}"), name)
            .node_selector(&[(ZONE, name)])
            .with(&["metadata", "ownerReferences"], owner.clone())
    };
    let objects = [
        build_node(name).labels(&[(ZONE, name)]),
        build_node("__proto__").labels(&[(ZONE, "constructor")]),
        build_replica(0),
        build_replica(1),
    ];
    browser.open_page(&render_report(&objects, &[]));
    for (selector, title) in [
        (".zone-header", format!("zone {name}")),
        (".node", name.into()),
        (ROW_NAMES, format!("{name}/{name}")),
    ] {
        browser.click_element(selector);
        assert_eq!(browser.list_texts("#details h2"), [title]);
    }
    assert_contains_all(
        &browser.list_texts("#rows .reason")[0],
        &[&format!("both pods are on {name}")],
    );
    let facts = "[document.title, document.images.length, document.scripts.length, document.documentElement.scrollWidth <= innerWidth]";
    assert_eq!(
        browser.evaluate_expression(facts),
        json!(["Resilience · misplaced", 0, 2, true])
    );
}

fn check_large_cluster(browser: &Browser) {
    let format_node = |number: usize| format!("n{number:04}");
    let nodes = (0..5000).map(|number| {
        build_node(&format_node(number)).labels(&[(ZONE, ["a", "b", "c"][number % 3])])
    });
    let pods = (0..500).map(|number| {
        build_pod("shop", &format!("p{number}"), &format_node(number / 2))
            .owned_by_deployment(&format!("app{}", number / 2))
    });
    browser.open_page(&render_report(&nodes.chain(pods).collect::<Vec<_>>(), &[]));
    let count_elements = |selector| {
        browser.evaluate_expression(&format!("document.querySelectorAll('{selector}').length"))
    };
    assert_eq!(
        [count_elements(".node"), count_elements("#rows tr")],
        [5000, 100]
    );
    assert_eq!(
        browser.list_texts("#row-count"),
        ["The first 100 of 250 matching workloads, of 250 in all"]
    );

    for (event, expected_row_count) in [("beforeprint", 250), ("afterprint", 100)] {
        browser.evaluate_expression(&format!("dispatchEvent(new Event('{event}'))"));
        assert_eq!(count_elements("#rows tr"), expected_row_count);
    }
    browser.click_element("#more-rows");
    assert_eq!(count_elements("#rows tr"), 200);

    browser.send_keys(".node", &format!("{RIGHT_ARROW_KEY}{ENTER_KEY}"));
    assert_eq!(browser.list_texts("#details h2"), ["n0003"]);
    browser.send_keys("#node-search", "0249");
    assert_eq!(browser.list_texts("#details h2"), ["n0249"]);
    assert_eq!(browser.list_texts(ROW_NAMES), ["shop/app249"]);
}

/// Even markup that reached the file could run no script and load nothing.
fn check_content_security_policy(browser: &Browser) {
    let injected = "<script>document.title = 1</script><img src=absent.png><main>";
    browser.open_page(&render_shop(&[]).replacen("<main>", injected, 1));
    assert_eq!(
        browser.evaluate_expression("document.title"),
        "Resilience · misplaced"
    );
    assert_contains_all(
        &browser.take_console_messages().to_string(),
        &["script-src", "absent.png", "default-src 'none'"],
    );
}

//! The dashboard in Chromium.

use ironwake_lab::proxmox::Proxmox;
use ironwake_lab::write_factory;
use serde_json::json;

use crate::machine::Machine;
use crate::site::{SECRET, Site, TOKEN, object};
use crate::webdriver::{Browser, DOWN, ENTER, ESCAPE};

const FOCUS: &str = "document.activeElement.textContent";

#[test]
fn an_operator_signs_in_searches_and_accepts_by_keyboard_while_the_fleet_changes() {
    let site = Site::new();
    site.folder.write("token", TOKEN);
    let mut serve = site.serve("--ui-token-file token");
    let machine = Machine::registered(&site, 20, "Other");
    Machine::registered(&site, 30, "Blank");
    let browser = Browser::start();
    let wait_for_rows = |names: &str| {
        browser.wait(&format!(
            "[...document.querySelectorAll('#servers [data-row]')].map(it => it.text).join() == '{names}'"
        ));
    };

    browser.open(&site.origin());
    browser.wait("document.activeElement.id == 'token'");
    browser.press(&format!("{TOKEN}{ENTER}"));
    wait_for_rows("rack-20,rack-30");
    let readable = browser.value("location.href + document.cookie");
    assert_eq!(readable, format!("{}/", site.origin()));

    browser.wait("$('#pulse').textContent == 'Live'");
    browser.value("window.isSamePage = true");
    browser.press("/rack-2");
    wait_for_rows("rack-20");
    Machine::registered(&site, 21, "Blank");
    wait_for_rows("rack-20,rack-21");
    let typed = browser.value("[document.activeElement.value, location.search]");
    assert_eq!(typed, json!(["rack-2", "?q=rack-2"]));

    browser.press(&format!("{DOWN}jk"));
    browser.value("getSelection().selectAllChildren($('#servers small'))");
    Machine::registered(&site, 2, "Blank");
    wait_for_rows("rack-2,rack-20,rack-21");
    let kept = browser.value(&format!(
        "[{FOCUS}, `${{getSelection()}}`.trim(), window.isSamePage]"
    ));
    assert_eq!(kept, json!(["rack-20", "Acme", true]));

    browser.press(ENTER);
    let is_on = |more: &str| {
        let path = machine.path(more);
        browser.wait(&format!(
            "location.pathname == '{path}' && document.readyState == 'complete'"
        ));
    };
    let reach_question = || {
        is_on("");
        browser.tab_to("Accept…");
        browser.press(ENTER);
        is_on("/accept");
        browser.wait(&format!("{FOCUS} == 'Cancel'"));
    };
    reach_question();
    browser.wait("/sda[^]*Protected[^]*sdb[^]*To be wiped/.test($('.disks').innerText)");
    browser.press(ESCAPE);
    reach_question();
    assert_eq!(machine.server()["spec"]["accepted"], false);
    browser.tab_to("Accept and wipe 1 disk");
    browser.press(ENTER);
    browser.wait("$('#done').textContent == 'Accepted.'");
    machine.wipe();
    browser.wait("$('.byline .phase').textContent == 'Available'");

    serve.kill();
    browser.wait("$('#lost').checkVisibility() && $('#pulse').textContent == 'Offline'");
    let _serve = site.serve("--ui-token-file token");
    browser.wait("!$('#lost').checkVisibility() && $('#pulse').textContent == 'Live'");
    let requests = browser.requests();
    assert!(
        requests.len() > 5 && !requests.concat().contains(SECRET),
        "{requests:?}"
    );

    browser.tab_to("Sign out");
    browser.press(ENTER);
    browser.wait("$('h1').textContent == 'Sign in'");
}

/// The page's brightness from 0 to 1, and the least contrast of its colours of text, as in WCAG.
const COLOURS: &str = "(() => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map(it => it / 255)
        .map(it => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4)
        .reduce((sum, it, at) => sum + it * [0.2126, 0.7152, 0.0722][at], 0.05);
    const page = light(getComputedStyle(document.body).backgroundColor);
    const texts = [...document.querySelectorAll('main :is(h1, p, small, .muted, .tag, td a)')];
    const ratios = texts.map(it => light(getComputedStyle(it).color) / page);
    return [page, Math.min(...ratios.map(it => Math.max(it, 1 / it)))];
})()";

pub fn assert_readable(browser: &Browser, path: &str) {
    for (width, scheme) in [(320, "light"), (1280, "dark")] {
        browser.emulate(width, scheme);
        assert_eq!(browser.overflowing(), json!([]), "{path} at {width}");
        let [page, contrast]: [f64; 2] = serde_json::from_value(browser.value(COLOURS)).unwrap();
        assert_eq!(page > 0.5, scheme == "light", "{path}");
        assert!(contrast >= 4.5, "{path} in {scheme}: {contrast}");
    }
}

#[test]
fn a_clusters_nodes_and_a_pools_vms_fit_a_phone_with_every_tab() {
    let site = Site::new();
    let _serve = site.serve("");
    let pve = Proxmox::start(&["pve1"]);
    site.add_pool(&pve, 2);
    let machine = Machine::registered(&site, 1, "Blank");
    site.run("accept rack-1 --yes").success();
    machine.wipe();
    let factory = write_factory(&site.folder.join("assets"));
    let spec = json!({
        "talos": {"version": "v1.13.9", "factory": factory, "architectures": ["amd64"]},
        "endpoint": "https://127.0.0.1:6443",
        "controlPlane": {"serverClassRef": {"name": "any"}, "hostname": "control-plane-{index}"},
    });
    site.apply(&object("TalosCluster", "home", spec));
    machine.install();

    let browser = Browser::start();
    browser.open(&site.link());
    for (path, text) in [("/clusters", "control-plane-0"), ("/proxmox", "2 VMs")] {
        browser.open(&format!("{}{path}", site.origin()));
        browser.wait(&format!("$('main').innerText.includes('{text}')"));
        assert_readable(&browser, path);
    }
}

#[test]
fn hostile_text_stays_text_and_every_page_fits_a_phone_in_light_and_dark() {
    let site = Site::new();
    let _serve = site.serve("");
    let elsewhere = format!("http://127.0.0.1:{}/x", site.boot_port);
    let markup = r#""><img src=x onerror="window.pwned=1"><script>window.pwned=1</script>"#;
    let hostile = format!(
        "{markup}<iframe src={elsewhere}></iframe>{}",
        "W".repeat(100)
    );
    let mut machine = Machine::new(&site, 1, "Blank");
    for field in [
        "/hostname",
        "/hardware/system/manufacturer",
        "/hardware/network/interfaces/0/name",
        "/hardware/storage/devices/1/serialNumber",
    ] {
        *machine.fake.report.pointer_mut(field).unwrap() = json!(hostile);
    }
    machine.register();
    machine.provision();
    site.run("scale serverset nodes --replicas 2").success();
    site.wait_for("/", "Needs attention");
    let browser = Browser::start();

    browser.open(&site.link());
    let landed = browser.value("[location.href, document.referrer, $('#pulse') != null]");
    assert_eq!(landed, json!([format!("{}/", site.origin()), "", true]));
    browser.open(&format!("{}{}", site.origin(), machine.path("")));
    machine.log(1, &hostile);
    browser.wait(&format!(
        "$('.log').textContent.includes({})",
        json!(markup)
    ));
    let own = ["", "/release"].map(|more| machine.path(more));
    for path in own
        .iter()
        .map(String::as_str)
        .chain(["/", "/claims", "/classes", "/environments"])
    {
        browser.open(&format!("{}{path}", site.origin()));
        let is_shown = browser.value(&format!(
            "$('main').textContent.includes({})",
            json!(markup)
        ));
        assert_eq!(is_shown, path != "/environments", "{path}");
        let made = "[window.pwned, $('main :is(img, script, iframe)')?.outerHTML]";
        assert_eq!(browser.value(made), json!([null, null]), "{path}");
        assert_readable(&browser, path);
    }
    let mut requests = browser.requests();
    assert!(requests.iter().any(|url| url.contains("/assets/live.js")));
    let own = format!("{}/", site.origin());
    requests.retain(|url| !url.starts_with(&own) && !url.starts_with("data:"));
    assert_eq!(requests, [""; 0]);
    assert_eq!(browser.console(), [""; 0]);
}

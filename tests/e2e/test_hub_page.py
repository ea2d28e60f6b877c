"""The hub's page in real Chromium, used as a person would use it."""

import json
import re

import pytest

from tests.harness import cuda
from tests.harness.browser import Timeline, chromium, expect
from tests.harness.chrome import ChromeTrace, training
from tests.harness.hub import Hub, run_folder
from tests.harness.machine import free_address
from tests.harness.traces import Trace, on_devices, trace_files
from tests.harness.watch import do, runs, start_ranks, traces_by_rank

# Each step launches three kernels, and rank 1's attention is slow.
REPLICA = """
import itertools, os, time
import fleetprof
from tests.cuda import gpu

slowness = 4 if os.environ["RANK"] == "1" else 1
gpu.init()
print("ready")
for number in itertools.count():
    with fleetprof.step("decode", number):
        fleetprof.counter("queue", number % 5)
        for name, length in (("embed", 500_000), ("attention", 2_000_000 * slowness), ("sample", 300_000)):
            with fleetprof.scope(name + "_layer"):
                gpu.launch(name + "_kernel", length=length + number, grid=(len(name), 2, 1))
            time.sleep(length / 1e9)
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Any exception in the page, and anything that its content policy had to block, fails the test."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert faults == []


def rows(page, table):
    return page.get_by_role("grid", name=table, exact=True).locator(".row")


def test_a_choice_whose_process_has_gone_does_not_become_all_the_others(machine, page):
    ranks = start_ranks(machine, 3)
    page.goto(Hub(machine, "local").url)
    expect(rows(page, "Processes")).to_have_count(3)
    rows(page, "Processes").filter(has_text=str(ranks[1].pid)).get_by_label("Select").click()
    expect(page.get_by_role("button", name="Capture 1 selected")).to_be_enabled()
    ranks[1].finish()
    expect(page.get_by_role("button", name="Capture 0 selected")).to_be_disabled()
    page.get_by_label("Select all").click()
    page.get_by_label("Select all").click()
    expect(page.get_by_role("button", name="Capture all 2")).to_be_enabled()


def test_from_a_live_fleet_to_the_slow_kernel_on_the_slow_rank(machine, page):
    for rank in range(4):
        machine.serve_python(REPLICA, env=cuda.stand_ins(13) | {"RANK": str(rank)})
    page.goto(Hub(machine, "local").url)
    expect(rows(page, "Processes")).to_have_count(4)
    page.keyboard.press("/")
    page.keyboard.type("-rank=3")
    expect(rows(page, "Processes")).to_have_count(3)
    page.get_by_label("Select all").check()
    page.get_by_label("Length").fill("0.7")
    page.get_by_role("button", name="Capture 3 selected").click()
    expect(rows(page, "Captured processes").filter(has_text="saved")).to_have_count(3)
    page.get_by_role("link", name="Open the run").click()

    traces = {trace.report["identity"]["rank"]: trace for trace in map(Trace, trace_files(machine.logdir))}
    assert set(traces) == {0, 1, 2}
    lost = sum(s["dropped"] + s["rejected"] for trace in traces.values() for s in trace.report["sources"])
    expect(page.get_by_role("group", name="Lost events").locator("strong")).to_have_text(
        f"{lost:,}" if lost else "None"
    )
    expect(page.get_by_role("group", name="Clock error")).to_contain_text("one clock")
    expect(page.get_by_role("region", name="Device time").get_by_role("link")).to_have_count(3)
    finding = page.locator(".finding").first
    expect(finding).to_contain_text(re.compile("rank 1 is a straggler.*attention_kernel"))
    finding.click()

    timeline = Timeline(page)
    origin = min(event.start_ps for trace in traces.values() for event in trace.events)

    def check_details(event):
        expect(timeline.details.get_by_role("heading", level=2)).to_have_text(event.name)
        expect(timeline.fact("correlation_id")).to_have_text(str(event.stats["correlation_id"]))
        expect(timeline.fact("Duration")).to_contain_text(f" {event.duration_ps // 1000:,} ns")
        expect(timeline.fact("kernel_details")).to_have_text(event.stats["kernel_details"])
        expect(timeline.fact("Track")).to_contain_text("GPU 0")
        expect(timeline.fact("Process")).to_contain_text("rank 1")
        start, unit = timeline.fact("Start").inner_text().split()
        assert float(start) * {"s": 1e12, "ms": 1e9, "µs": 1e6}[unit] == pytest.approx(
            event.start_ps - origin, abs=1000
        )

    kernels = on_devices(traces[1])
    check_details(max((event for event in kernels if event.name == "attention_kernel"), key=lambda e: e.duration_ps))

    # From the whole run, zoom in on a short kernel until it can be clicked.
    page.keyboard.press("0")
    target = [event for event in kernels if event.name == "sample_kernel"][3]
    middle = (target.start_ps - origin + target.duration_ps / 2) / 1000
    lane = timeline.lane("GPU 0")
    whole = timeline.view()
    page.mouse.move(*timeline.point(lane, middle))
    for _ in range(7):
        page.keyboard.press("w")
    start, end = timeline.view()
    assert start < middle < end < start + (whole[1] - whole[0]) / 10
    page.mouse.click(*timeline.point(lane, middle))
    check_details(target)
    timeline.details.get_by_role("button", name="sample_layer").click()
    expect(timeline.details).to_contain_text(re.compile("Leads to *sample_kernel", re.IGNORECASE))

    page.keyboard.press("/")
    page.keyboard.type("EMBED_k")
    page.keyboard.press("Enter")
    matches = sum(event.name == "embed_kernel" for trace in traces.values() for event in on_devices(trace))
    expect(page.get_by_role("search")).to_contain_text(f"{matches} matches")
    first = timeline.settle()["slice"]
    page.keyboard.press("Enter")
    expect(page).not_to_have_url(re.compile(f"slice={re.escape(first)}(&|$)"))
    page.keyboard.press("Shift+Enter")
    expect(page).to_have_url(re.compile(f"slice={re.escape(first)}(&|$)"))


def test_the_timeline_answers_the_hand_and_its_url_holds_the_view(machine, page):
    for rank in range(2):
        training(rank, steps=20).write(run_folder(machine, "job") / f"rank{rank}.json")
    page.goto(Hub(machine).url + "#/runs/job/timeline?view=2000000,4000000")
    timeline = Timeline(page)
    stream = timeline.lane("GPU 0", nth=2)
    on_gemm, in_gap = timeline.point(stream, 2_300_000), timeline.point(stream, 2_790_000)
    assert timeline.color(*on_gemm)[3] == 255 and timeline.color(*in_gap)[3] == 0
    page.mouse.move(*on_gemm)
    expect(page.get_by_role("tooltip")).to_have_text(re.compile("gemm.*300 µs"))

    page.mouse.down()
    page.mouse.move(*timeline.point(stream, 2_100_000))
    page.mouse.up()
    assert timeline.view() == pytest.approx((2_200_000, 4_200_000), abs=4000)
    page.keyboard.press("d")
    assert timeline.view()[0] > 2_300_000
    before = page.url
    page.keyboard.down("Control")
    page.mouse.wheel(0, 100)
    page.keyboard.up("Control")
    expect(page).not_to_have_url(before)
    start, end = timeline.view()
    assert end - start > 2_500_000

    corners = timeline.point(stream, 2_900_000), timeline.point(stream, 4_200_000)
    page.keyboard.down("Shift")
    page.mouse.move(*corners[0])
    page.mouse.down()
    page.mouse.move(*corners[1])
    page.mouse.up()
    page.keyboard.up("Shift")
    expect(rows(page, "Statistics of the range")).to_have_text(
        [re.compile("gemm.*601 µs2300"), re.compile("relu_é"), re.compile("Memcpy")]
    )

    page.mouse.click(*timeline.point(stream, 3_100_000))
    expect(timeline.fact("Duration")).to_contain_text("300,250 ns")
    page.keyboard.press("m")
    page.keyboard.press("f")
    start, end = timeline.view()
    assert 2_990_000 < start < 3_040_000 and 3_340_250 < end < 3_390_000
    stream.get_by_role("button", name="Pin").click()
    expect(page.get_by_role("group", name="Pinned tracks")).to_contain_text("rank 1 · GPU 0")
    shown = timeline.settle()
    assert shown["mark"] == "3040000,3340250"
    page.mouse.move(0, 0)
    picture = timeline.stage.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    page.reload()
    assert timeline.settle() == shown
    assert timeline.stage.locator("canvas").evaluate("canvas => canvas.toDataURL()") == picture
    page.keyboard.press("[")
    expect(timeline.details.get_by_role("heading", level=2)).to_have_text("cudaLaunchKernel")
    page.keyboard.press(".")
    expect(timeline.fact("Start")).to_have_text("4.030000 ms")


def test_dropped_files_become_runs_and_their_names_stay_text(machine, page):
    odd = '<img src=x onerror="document.title=1"> & </div>'
    traces = {name: ChromeTrace() for name in ("before", "after")}
    for step in range(12):
        for length, trace in zip((100, 400), traces.values()):
            trace.step(step, 1000 * step, 2 * length).operator(odd, 1000 * step + 5, length)
            trace.kernel(odd, 1000 * step + 20, length, launch=1000 * step + 10).kernel("tiny", 1000 * step + 900, 1)
    traces["before"].write(run_folder(machine, "<b>before") / "trace.json")
    page.goto(Hub(machine).url)
    expect(page.get_by_role("link", name="<b>before")).to_be_visible()
    drop = """(main, [name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        main.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
    }"""
    page.locator("main").evaluate(drop, ["broken.json", '{"traceEvents": [?]}'])
    broken = page.get_by_role("row").filter(has_text="cannot read broken.json")
    broken.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(broken).to_have_count(0)
    page.locator("main").evaluate(drop, ["after.json", json.dumps(traces["after"].document())])
    after = page.get_by_role("row").filter(has_text="after.json")
    after.get_by_role("button", name="Label").click()
    page.keyboard.type("<i>new")
    page.keyboard.press("Enter")
    expect(after).to_contain_text("<i>new")
    after.locator(".run-name").click()

    expect(page.locator(".findings")).to_contain_text(odd)
    page.get_by_role("img", name="Time of each step").focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(Timeline(page).details.get_by_role("heading", level=2)).to_have_text("ProfilerStep#2")
    page.get_by_role("link", name="Kernels").click()
    expect(rows(page, "Kernels").first).to_contain_text(odd)
    page.get_by_role("button", name="Total").click()
    expect(rows(page, "Kernels").first).to_contain_text("tiny")
    page.get_by_role("link", name="Flame graph").click()
    page.get_by_role("button", name=odd).click()
    page.get_by_role("link", name="Longest call").click()
    expect(Timeline(page).details.get_by_role("heading", level=2)).to_have_text(odd)
    page.get_by_role("link", name="Compare").click()
    page.get_by_label("The run before").select_option("<b>before")
    expect(page.locator(".finding")).to_contain_text("A step takes 300% longer")
    expect(rows(page, "Changes").filter(has_text=odd).first).to_contain_text("+300 µs")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_role("button", name="Export").click()
    assert download.value.suggested_filename.endswith(".pftrace") and odd.encode() in download.value.path().read_bytes()
    assert page.locator("main img, main b").count() == 0


def test_a_viewer_logs_in_under_a_prefix_and_is_told_when_the_hub_is_gone(machine, page):
    training().write(run_folder(machine, "job") / "trace.json")
    (machine.folder / "tokens").write_text("viewer vera viewer-token-0123456789")
    address = free_address()
    hub = Hub(machine, "--tokens", "tokens", "--url", f"http://{address}/perf/hub", address=address)
    page.goto(f"http://{address}/perf/hub#/runs/job/kernels")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no such token")
    page.get_by_label("Token").fill("viewer-token-0123456789")
    page.keyboard.press("Enter")
    expect(rows(page, "Kernels").first).to_contain_text("gemm")
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    light = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    expect(rows(page, "Kernels").first).to_be_visible()
    expect(page.locator("body")).not_to_have_css("background-color", light)
    hub.process.kill()
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("alert")).to_contain_text("The hub does not answer")


def test_from_setting_a_rule_to_the_slice_that_made_it_fire(machine, page):
    ranks = start_ranks(machine, 3, job="<b>train</b>", env={"FLEETPROF_TRIGGER": ""})
    page.goto(Hub(machine, "local").url + "#/incidents")
    expect(page.get_by_text("Watching 3 processes")).to_be_visible()
    expect(page.get_by_text("No incidents yet")).to_be_visible()
    page.get_by_role("button", name="Set rules").click()
    page.get_by_label("Rules, one on each line").fill("request>soon")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("request>soon")
    page.get_by_label("Rules, one on each line").fill("request>400ms\n\nother>3x\n")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("region", name="Rules").get_by_role("row").nth(1)).to_contain_text(
        "<b>train</b>request>400msother>3x3 processes"
    )

    do("[request() for _ in range(9)]; request(0.5)", ranks[1])
    page.get_by_role("link", name=re.compile("rank 1 lost .* in lookup")).click()
    timeline = Timeline(page)
    expect(page.get_by_role("list", name="Findings")).to_contain_text("against a usual")
    expect(timeline.details).to_contain_text("lookup")
    start, end = timeline.view()
    assert timeline.settle()["slice"].startswith("1.") and end - start > 0.5e9

    for section in ("Incidents", "Fleet"):
        page.get_by_role("link", name=section, exact=True).click()
        page.get_by_role("button", name="Last 10 seconds").click()
        expect(rows(page, "Captured processes").filter(has_text="saved")).to_have_count(3)
    past = [trace.report for run in runs(machine)[1:] for trace in traces_by_rank(run).values()]
    assert [report["stop_reason"] for report in past] == ["ring"] * 6

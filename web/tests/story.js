/** story.js URL EMPTY_URL: the page, on plant_story of tests/e2e/support/viewing.py and on an empty report. */

import assert from "node:assert/strict";
import { runScenarios, settled } from "./browser.js";

const [url, emptyUrl] = process.argv.slice(2);
const SCRIPT_NAME = "<script>alert(1)</script><img src=x onerror=alert(2)>";

function assertNear(actual, expected) {
    const near = expected.every((value, i) => Math.abs(actual?.[i] - value) < 0.3);
    assert.ok(near, `${actual} is not ${expected}`);
}

const scenarios = [];
function scenario(name, run, options = {}) {
    scenarios.push({ name, run, url, ...options });
}

scenario("events are drawn at their time and depth, and states in their colours", async (view) => {
    const color = async (...place) => view.colorAt(await view.point(...place));
    assert.equal(await color("t1/NVTX", 35), "6666ff");
    assert.equal(await color("t1/NVTX", 45), null);
    assert.notEqual(await color("t1/NVTX", 77, 1), null);
    assert.equal(await color("t1/NVTX", 67, 1), null);
    assert.equal(await color("t1", 35), "3579bd");
    assert.equal(await color("t1", 48.5), "eea236");
});

scenario(
    "hovering names an event, and clicking shows its row and backtrace",
    async (view, page) => {
        const point = await view.point("t2/OS runtime", 60);
        await page.mouse.move(...point);
        await view.shows("#tooltip", /pthread_mutex_lock.*60 ms at 30\.000 000 ms/);
        await page.mouse.click(...point);
        await view.shows("#panel .backtrace", /pthread_mutex_lock.*take_job.*work/);
        await view.shows("#panel dl", /eventClassOSRT runtime \(27\)/);
        await page.keyboard.press("m");
        assert.deepEqual(await view.interval("range"), [30, 90]);
        await page.keyboard.press("f");
        assert.deepEqual(await view.interval("window"), [24, 96]);
    },
);

scenario("an arrow and a link lead from a call to its kernel", async (view, page) => {
    const beforeKernel = await view.point("stream 7", 84.6);
    assert.equal(await view.colorAt(beforeKernel), null);
    await page.mouse.click(...(await view.point("CUDA API", 81)));
    await view.shows("#panel", "Launched saxpy 5 ms later");
    await settled(page);
    assert.notEqual(await view.colorAt(beforeKernel), null);
    await page.getByRole("button", { name: "saxpy" }).click();
    await view.shows("#panel", /Launched by cudaLaunchKernel.*gridX64/);
});

scenario("the keys, the wheel, dragging and the overview move the window", async (view, page) => {
    await page.mouse.move(...(await view.point("t1", 50)));
    await page.keyboard.press("w");
    const [start, end] = await view.interval("window");
    assert.ok(start > 10);
    assertNear([start + end], [100]);
    await page.keyboard.press("d");
    assert.ok((await view.interval("window"))[0] > start);
    await page.keyboard.press("0");
    assert.equal(await view.interval("window"), undefined);

    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -Math.log(2) / Math.log(1.003));
    await page.keyboard.up("Control");
    await view.shows("#window-length", /^(49\.9|50)/);
    assertNear(await view.interval("window"), [25, 75]);
    await page.keyboard.down("Shift");
    await view.drag(await view.point("t1", 60), await view.point("t1", 40));
    await page.keyboard.up("Shift");
    assertNear(await view.interval("window"), [35, 85]);

    const { x, y, width } = await page.locator("#overview").boundingBox();
    await view.drag([x + 0.1 * width, y + 30], [x + 0.2 * width, y + 30]);
    assertNear(await view.interval("window"), [10, 20]);
});

scenario("every panel follows the selected range", async (view, page) => {
    await view.openPanel("Flame graph");
    await view.shows("#panel", "50 samples");
    await view.drag(await view.point("t1", 49.5), await view.point("t1", 65));
    assertNear(await view.interval("range"), [49.5, 65]);
    await view.shows("#panel", "10 samples");
    await page.locator(".flame canvas").hover({ position: { x: 300, y: 45 } });
    await view.shows("#tooltip", /^solve.*Total 100.0% \(10 samples\)/);

    await view.openPanel("Top-down");
    assert.deepEqual(
        (await view.table()).map((row) => row[3]),
        ["main", "solve", "multiply"],
    );
    await view.openPanel("Bottom-up");
    assert.deepEqual(await view.table(), [["100.0", "10", "multiply", "solver"]]);
    await page.getByRole("button", { name: "multiply" }).click();
    assert.deepEqual(
        (await view.table()).map((row) => row[2]),
        ["multiply", "solve", "main"],
    );
    await view.openPanel("Functions");
    assert.deepEqual((await view.table())[0].slice(0, 4), ["multiply", "100.0", "10", "100.0"]);

    await view.openPanel("Summaries");
    await page.getByRole("button", { name: "NVTX Range", exact: true }).click();

    await page.getByRole("cell", { name: ":step" }).click();
    await view.shows(".histogram", /:step.*2 events.*2 ms4 ms/);
    await view.shows("#panel .toolbar", "count whole");
    await view.openPanel("Diagnostics");
    await view.shows(".item.outside", "3 samples were lost");
    await page.keyboard.press("Escape");
    await view.shows(".item:not(.outside)", "3 samples were lost");
});

scenario(
    "a table sorts both ways and filters",
    async (view, page) => {
        const counts = async () => (await view.table()).map((row) => row[3]).join();
        await page.getByRole("button", { name: "Instances" }).click();
        assert.match(await counts(), /^3(,1)+$/);
        await page.getByRole("button", { name: "Instances" }).click();
        assert.match(await counts(), /^(1,)+3$/);
        await page.getByPlaceholder("Filter rows").fill("STEP");
        assert.equal(await counts(), "3");
    },
    { fragment: "panel=reports&report=nvtx_sum" },
);

scenario(
    "a finding jumps to its place and unfolds it",
    async (view, page) => {
        await page.getByRole("cell", { name: "take_job" }).click();
        await view.row("t2/OS runtime").waitFor();
        assert.deepEqual(await view.interval("window"), [10, 100]);
    },
    { fragment: "panel=findings&rule=lock_contention&toggle=h1.p100&window=0_1000000" },
);

scenario("search counts, dims the rest, and steps both ways", async (view, page) => {
    await page.keyboard.press("/");
    await page.keyboard.type("step");
    await view.shows("#search-count", "3 found");
    for (const [key, rank, start] of [
        ["Enter", 1, 52],
        ["Enter", 2, 60],
        ["Shift+Enter", 1, 52],
        ["Shift+Enter", 3, 70],
    ]) {
        await page.keyboard.press(key);
        await view.shows("#search-count", `${rank} of 3`);
        await view.shows("#panel", `Start${start}.000 000 ms`);
    }
    assert.match(await view.colorAt(await view.point("t1/NVTX", 35)), /^.{6}26$/);
});

scenario("a link restores the view: folds, pins, selection and panel", async (view, page) => {
    await page.mouse.dblclick(...(await view.point("t1/NVTX", 74, 1)));
    await view.row("t1/NVTX").getByTitle("Pin to the top").click();
    await view.row("t2").locator(".label").click();
    await view.openPanel("Details");
    const before = await view.state();
    assert.equal(before.get("range"), "70000000_78000000");

    await page.reload();
    await view.shows("#panel", /Namestep.*Duration8\.000 000 ms/);
    await view.shows("#pinned-names", "NVTX");
    await view.shows("#window-length", "9.6 ms");
    assert.equal(await view.row("t2/OS runtime").count(), 0);
    assert.deepEqual([...(await view.state())], [...before]);
});

scenario(
    "a mangled link still opens",
    async (view) => {
        await view.shows("#window-length", "100 ms");
        await view.shows("#panel", "The run took 100.0 ms");
    },
    { fragment: "window=9_x&range=5_1&lane=none&event=1_1&pin=none&scroll=NaN&panel=__proto__&%" },
);

scenario("markup in a name is shown as text everywhere", async (view, page) => {
    const point = await view.point("t2/NVTX", 10);
    await view.shows("#names", SCRIPT_NAME);
    await view.shows("#command", "<b>9</b>");
    await page.mouse.move(...point);
    await view.shows("#tooltip", SCRIPT_NAME);
    await page.mouse.click(...point);
    await view.shows("#panel", SCRIPT_NAME);
    await view.openPanel("Output");
    await view.shows("#panel pre", SCRIPT_NAME);
    await view.openPanel("Summaries");
    await page.getByRole("button", { name: "NVTX Range", exact: true }).click();
    await view.shows("#panel td", SCRIPT_NAME);
    assert.equal(await page.locator("body script, body b, img[src=x]").count(), 0);
});

scenario(
    "the theme follows the system until it is switched, and ? lists the keys",
    async (view, page) => {
        const running = async () => view.colorAt(await view.point("t1", 35));
        assert.equal(await running(), "5b9fe0");
        await page.keyboard.press("t");
        assert.equal(await running(), "3579bd");
        await page.keyboard.press("?");
        await view.shows("dialog", "Zoom in and out");
        await page.getByTitle("Close", { exact: true }).click();
        await page.locator("dialog").waitFor({ state: "hidden" });
    },
    { colorScheme: "dark" },
);

scenario("the page works in a browser that refuses it any storage", async (view, page) => {
    await page.addInitScript(() => {
        Object.defineProperty(window, "localStorage", { get: () => null.denied });
    });
    await page.reload();
    await view.shows("#panel", "The run took");
    await page.keyboard.press("t");
    assert.equal(await view.colorAt(await view.point("t1", 35)), "5b9fe0");
});

scenario(
    "an empty report says so in the timeline and in each panel",
    async (view, page) => {
        await view.shows("#notice", "no timed events");
        for (const title of await page.getByRole("tab").allTextContents()) {
            await view.openPanel(title);
            await view.shows("#panel .empty", /^(No|This report has nothing)/);
        }
    },
    { url: emptyUrl },
);

scenario(
    "the page says so when the server is gone",
    async (view, page) => {
        await page.route("**/api/**", (route) => route.abort());
        // The browser may let one more request through before it follows the new route.
        const answers = () => fetch("api/status").then(Boolean, () => false);
        while (await page.evaluate(answers));
        await page.keyboard.press("w");
        await view.shows("#banner", "does not answer");
        await page.getByRole("tab", { name: "Functions" }).click();
        await view.shows("#panel", "does not answer");

        await page.unroute("**/api/**");
        await page.route("**/api/report?*", (route) => route.fulfill({ status: 403 }), {
            times: 1,
        });
        await page.getByRole("button", { name: "Try again" }).click();
        await view.shows("#panel", "has a new address");
        await page.getByRole("button", { name: "Try again" }).click();
        await view.shows("#panel td", "parse");
    },
    { fails: true },
);

await runScenarios(scenarios);

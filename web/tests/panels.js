/** panels.js CROWD_URL STORY_URL: the panels on a laptop's screen, on plant_crowd and plant_story. */

import assert from "node:assert/strict";
import { runScenarios, settled } from "./browser.js";

const [crowd, story] = process.argv.slice(2);
const scenarios = [];
function scenario(name, url, fragment, run) {
    scenarios.push({ name, url, fragment, run, viewport: { width: 1280, height: 720 } });
}

async function press(page, ...keys) {
    for (const key of keys) {
        await page.keyboard.press(key);
        await settled(page);
    }
}

scenario(
    "Bottom-up adds up, and the keys follow a stack to its root",
    crowd,
    "panel=bottom-up",
    async (view, page) => {
        assert.deepEqual(
            (await view.table()).map((row) => row.slice(1, 3)),
            [
                ["1,000", "hot"],
                ["500", "cool"],
            ],
        );
        await page.locator("#panel tbody tr").first().focus();
        await press(page, "ArrowDown");
        const current = page.locator("#panel tr:focus .label");
        for (let depth = 0; depth < 100 && (await current.textContent()) !== "main"; depth++)
            await press(page, "ArrowRight");
        await view.shows("#panel tr:focus", /^0\.11main at depth 42/);
        await press(page, "Home", "ArrowDown", "ArrowLeft");
        assert.equal((await view.table()).length, 2);
        assert.equal(await view.interval("window"), undefined);
    },
);

scenario(
    "a range without samples says so",
    crowd,
    "panel=flame&range=1600000000_1700000000",
    async (view) => {
        await view.shows("#panel", "None in this range");
        await view.openPanel("Functions");
        await view.shows("#panel", "None in this range");
    },
);

scenario(
    "all findings are listed, and the keys choose one",
    crowd,
    "panel=findings&rule=cuda_memcpy_sync",
    async (view, page) => {
        assert.equal((await view.table()).length, 60);
        await page.locator("#panel tbody tr").first().focus();
        await press(page, "End", "Enter");
        assert.ok((await view.interval("window"))[0] > 2990);
    },
);

scenario(
    "search finds any case, threads and ids, and the deepest row",
    crowd,
    "window=0_1000000",
    async (view, page) => {
        for (const text of ["STRASSE", "4321"]) {
            await page.locator("#search").fill(text);
            await view.shows("#search-count", "1 found");
            await page.keyboard.press("Enter");
            await view.shows("#names .found", "Straße");
        }
        await page.locator("#search").fill("étape 299");
        await view.shows("#search-count", "1 found");
        await page.keyboard.press("Enter");
        await view.shows("#panel", "NameÉTAPE 299");
        await page.locator("#names .found").waitFor({ state: "detached" });
        assert.ok((await view.interval("window"))[1] > 2701);
        await press(page, "Escape");
        assert.equal((await view.state()).get("search"), null);
        const row = await view.row("t4321/NVTX").boundingBox();
        assert.notEqual(await view.colorAt([900, row.y + 11 + 18 * 299]), null);
    },
);

scenario(
    "the error is in view, without escape codes",
    crowd,
    "panel=output",
    async (view, page) => {
        await view.shows("#panel pre", /^99%\nFATAL: no memory\n$/);
        await view.shows("#panel", /^stdout.*line 0 x[^]*lines left out[^]*line 11999 x/);
        assert.doesNotMatch(await page.locator("#panel").textContent(), /\[32m/);
    },
);

scenario(
    "a graph's top rises to what is on screen",
    crowd,
    "window=1999000000_2002000000",
    async (view) => {
        await view.shows("#names .gpu .graph-scale", "0 to 3");
    },
);

scenario(
    "the page opens on the answer, whose lines lead to the timeline",
    story,
    "",
    async (view, page) => {
        await page.getByRole("cell", { name: /^ready to run/ }).click();
        assert.deepEqual(await view.interval("range"), [40, 50]);
        await view.shows("#panel", "The run took 100.0 ms");
        await view.openPanel("Functions");
        await view.openPanel("Why");
        assert.deepEqual(await page.locator("#panel .chosen .number").allTextContents(), [
            "10%",
            "10.0 ms",
        ]);
        await press(page, "y");
        await view.shows("#panel", "That stretch took 10.0 ms");
    },
);

scenario(
    "an event can be asked why, and leads to its slowest instance",
    story,
    "",
    async (view, page) => {
        await page.mouse.click(...(await view.point("t1/NVTX", 53, 1)));
        await page.getByRole("button", { name: "Go to the slowest" }).click();
        await view.shows("#panel", "Duration8.000 000 ms");
        await page.getByRole("button", { name: "Why did this take so long?" }).click();
        await view.shows("#panel", /^That stretch took 8\.0 ms\. This is what main 1 had to wait/);
    },
);

scenario(
    "a table keeps its sort and filter, and its names in view",
    story,
    "panel=reports&report=nvtx_sum",
    async (view, page) => {
        await page.getByRole("button", { name: "Instances" }).click();
        await page.getByPlaceholder("Filter rows").fill(":s");
        await view.drag(await view.point("t1", 49), await view.point("t1", 65));
        assert.deepEqual(
            (await view.table()).map((row) => [row[0], row[3]]),
            [
                [":step", "2"],
                [":solve", "1"],
            ],
        );
        const name = await page.getByRole("cell", { name: ":step" }).boundingBox();
        assert.ok(name.x + name.width < 640);
        await page.getByRole("button", { name: "Go to the slowest" }).click();
        await view.shows("#panel", "Duration4.000 000 ms");
    },
);

scenario("a thread's stacks unfold as a flame chart", story, "", async (view, page) => {
    await view.row("t1/Stacks").locator(".label").click();
    await page.mouse.click(...(await view.point("t1/Stacks", 55, 1)));
    await view.shows("#panel", /Namesolve.*Duration10\.000 000 ms.*Backtracesolve.*main/);
});

scenario(
    "the drawer does not cover the selection, nor the selection a pinned row",
    story,
    "pin=h1.p100.t2",
    async (view, page) => {
        await page.locator("#search").fill("cudaLaunch");
        await page.keyboard.press("Enter");
        await view.shows("#panel", "NamecudaLaunchKernel");
        await page.locator("#resize-drawer").click();
        await view.state();
        const [row, drawer] = [
            await view.row("CUDA API").boundingBox(),
            await page.locator("#drawer").boundingBox(),
        ];
        assert.ok(row.y + row.height <= drawer.y);

        const plot = await page.locator("#plot").boundingBox();
        const pinnedPixels = () =>
            Promise.all(
                [4, 8, 12, 16].map((y) =>
                    view.colorAt([plot.x + Math.round(0.8 * plot.width), plot.y + y]),
                ),
            );
        const before = await pinnedPixels();
        await page
            .locator("#lanes")
            .evaluate((lanes, distance) => lanes.scrollBy(0, distance), row.y - plot.y);
        await view.state();
        assert.deepEqual(await pinnedPixels(), before);
    },
);

await runScenarios(scenarios);

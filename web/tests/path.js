/** path.js URL: the main thread waits from 10 to 60 ms for a lock that a worker holds. */

import assert from "node:assert/strict";
import { runScenarios, settled } from "./browser.js";

const [url] = process.argv.slice(2);

/** The colour where the top edge of the path's frame would be. */
async function edgeColor(view, key, time) {
    const [x, y] = await view.point(key, time);
    return view.colorAt([x, y - 9.5]);
}

function framesTheHolder(colorScheme, color) {
    return {
        name: `the path is asked for only once it is switched on, in the ${colorScheme} theme`,
        url,
        colorScheme,
        async run(view, page) {
            const requests = () => performance.getEntriesByType("resource").map(({ name }) => name);
            assert.ok(!(await page.evaluate(requests)).some((name) => /api\/\w*path/.test(name)));
            await page.keyboard.press("p");
            await view.shows("#switch-arrows", "wake-ups");
            assert.deepEqual((await view.state()).getAll("toggle"), ["path"]);
            assert.equal(await edgeColor(view, "t2", 45), color);
            assert.equal(await edgeColor(view, "t1", 85), color);
            assert.notEqual(await edgeColor(view, "t1", 45), color);
            await page.keyboard.press("p");
            assert.notEqual(await edgeColor(view, "t2", 45), color);
        },
    };
}

await runScenarios([
    framesTheHolder("light", "c2185b"),
    framesTheHolder("dark", "ff6fa8"),
    {
        name: "the keys walk along the path, and make a step the range",
        url,
        fragment: "toggle=path",
        async run(view, page) {
            for (const key of "...,") await page.keyboard.press(key);
            await view.shows("#path-caption", "No free CPU, Thread 2, 10 ms");
            await page.keyboard.press(">");
            await view.shows("#tooltip", "finish");
            await page.keyboard.press("m");
            assert.deepEqual(await view.interval("range"), [59, 100]);
        },
    },
    {
        name: "the keys walk on past the edge of the window",
        url,
        fragment: "toggle=path&window=0_1000000",
        async run(view, page) {
            for (const key of ">>>") await page.keyboard.press(key);
            await view.shows("#tooltip", "finish");
            assert.ok((await view.interval("window"))[0] > 59);
        },
    },
    {
        name: "the call trees weigh time off the CPU, and the chooser keeps the focus",
        url,
        fragment: "panel=bottom-up",
        async run(view, page) {
            await page.locator("#stacks").focus();
            await page.keyboard.press("ArrowDown");
            await view.shows("#panel", "60 ms, added up over threads");
            assert.deepEqual((await view.table())[0].slice(1, 3), ["50 ms", "[Mutex]"]);
            await page.keyboard.press("ArrowDown");
            await settled(page);
            await view.shows("#panel", "170 ms, added up over threads");
        },
    },
]);

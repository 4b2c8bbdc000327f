/** job.js URL: a shell that sleeps and then runs two Python threads, beside a run with less work. */

import assert from "node:assert/strict";
import { runScenarios } from "./browser.js";

const [url] = process.argv.slice(2);

await runScenarios([
    {
        name: "the page opens on the diff, which has a flame graph",
        url,
        async run(view, page) {
            await view.shows("#panel", /Old is old\.sqlite.*crunch/);
            await view.openPanel("Flame diff");
            await page.locator(".flame canvas").focus();
            await page.keyboard.press("ArrowDown");
            await view.shows("#tooltip", /Total [\d.]+ to [\d.]+ ms/);
        },
    },
    {
        name: "processes are a tree, and a wait names its child",
        url,
        fragment: "panel=processes",
        async run(view, page) {
            const commands = (await view.table()).map(([process]) => process);
            assert.match(commands.join("\n"), /^sh.*\nsleep.*sleep 0\.3\npython.*job\.py 4$/);
            await page.locator("#search").fill("wait3");
            await page.keyboard.press("Enter");
            await view.shows("#panel", /WaitChild process.*Waited for.* of sleep/);
        },
    },
    {
        name: "Python has a switch for its own frames, and a lane for its GIL",
        url,
        fragment: "panel=bottom-up",
        async run(view, page) {
            assert.match((await view.table())[0][2], /^crunch/);
            await page.locator("#frames").selectOption("interpreter");
            await view.shows("#panel", "_PyEval_EvalFrameDefault");
            await page.locator("#search").fill("held by worker");
            await page.keyboard.press("Enter");
            await view.shows("#panel", /NameHeld by worker-.*LaneGIL/);
        },
    },
]);

/** timeless.js URL: an imported heap profile, with 10 MB of alloc_space and 3 MB of inuse_space. */

import assert from "node:assert/strict";
import { runScenarios } from "./browser.js";

await runScenarios([
    {
        name: "The page opens on the flame graph, offers each sample type, and nothing that needs times",
        url: process.argv[2],
        async run(view, page) {
            await view.shows("#notice", "This profile has no times");
            await view.shows(".toolbar .muted", "10");
            const weights = await page.locator("#stacks option").allTextContents();
            assert.deepEqual(weights, ["alloc_space", "inuse_space"]);
            await page.selectOption("#stacks", { label: "inuse_space" });
            await view.shows(".toolbar .muted", "3");
            assert.ok(!(await page.getByRole("tab").allTextContents()).includes("Findings"));
        },
    },
]);

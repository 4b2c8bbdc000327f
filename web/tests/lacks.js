/** lacks.js LACKING WHOLE: a partial report of a crash with dropped events, and a whole one. */

import assert from "node:assert/strict";
import { runScenarios } from "./browser.js";

const [lacking, whole] = process.argv.slice(2);

await runScenarios([
    {
        name: "a banner above the timeline lists what is lacking, until it is closed",
        url: lacking,
        async run(view, page) {
            await view.shows("#lacks", "partial");
            const lines = await page.locator("#lacks li").allTextContents();
            assert.equal(lines.length, 3);
            assert.match(lines[0], /^this report is partial/);
            assert.match(lines[1], /crashed with SIGSEGV/);
            assert.match(lines[2], /<b>7<\/b> events were dropped/);
            const banner = await page.locator("#lacks").boundingBox();
            const overview = await page.locator("#overview").boundingBox();
            assert.ok(banner.y + banner.height <= overview.y);
            await page.locator("#close-lacks").click();
            assert.ok(await page.locator("#lacks").isHidden());
        },
    },
    {
        name: "a whole report has no banner",
        url: whole,
        async run(view, page) {
            await view.shows("#title", "whole.sqlite");
            assert.ok(await page.locator("#lacks").isHidden());
        },
    },
]);

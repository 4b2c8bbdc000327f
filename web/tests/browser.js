/** What the tests in a browser share. tests/e2e/server/test_view_browser.py starts them. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { chromium } from "playwright-core";

function launchChromium() {
    const onPath = () => execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
    return chromium.launch({
        executablePath: process.env.WEFT_CHROMIUM ?? onPath(),
        args: ["--disable-gpu", "--disable-quic", "--disable-sync"],
    });
}

/** Waits until all that was asked for has arrived and is drawn. */
export function settled(page) {
    return page.waitForFunction(() => !document.querySelector("[aria-busy=true]"));
}

/** The viewer's page, driven as a user would, with times in milliseconds. */
export class ViewerPage {
    constructor(page) {
        this.page = page;
    }

    /** The row of a group or a lane, by the end of its key. */
    row(key) {
        return this.page.locator(`#names [data-key$="${key}"]`);
    }

    /** The view as the URL has it. The URL follows a moment after each change. */
    async state() {
        await settled(this.page);
        await this.page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 200)));
        return new URLSearchParams(new URL(this.page.url()).hash.slice(1));
    }

    async interval(name) {
        return (await this.state())
            .get(name)
            ?.split("_")
            .map((ns) => ns / 1e6);
    }

    /** Where a time lies in a row, when 100 ms from 0 are on screen. */
    async point(key, time, depth = 0) {
        await settled(this.page);
        const plot = await this.page.locator("#plot").boundingBox();
        const row = await this.row(key).boundingBox();
        return [plot.x + (plot.width * time) / 100, row.y + 11 + 18 * depth];
    }

    /** The colour of the timeline at a point, as "rrggbb" or "rrggbbaa", or null if there is none. */
    colorAt([x, y]) {
        return this.page.locator("#plot").evaluate(
            (plot, [x, y]) => {
                const box = plot.getBoundingClientRect();
                const { data } = plot.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1);
                const hex = [...data].map((part) => part.toString(16).padStart(2, "0")).join("");
                return data[3] ? hex.replace(/ff$/, "") : null;
            },
            [x, y],
        );
    }

    async drag(from, to) {
        await this.page.mouse.move(...from);
        await this.page.mouse.down();
        await this.page.mouse.move(...to, { steps: 3 });
        await this.page.mouse.up();
    }

    async openPanel(title) {
        await this.page.getByRole("tab", { name: title, exact: true }).click({ force: true });
        await settled(this.page);
        return this.page.locator("#panel");
    }

    /** The cells of the open panel's table. */
    async table() {
        await settled(this.page);
        const cells = (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent));
        return this.page.locator("#panel tbody tr").evaluateAll(cells);
    }

    /** Waits for an element to hold the text or match the pattern. */
    shows(selector, text) {
        const holds = ([selector, text]) =>
            [...document.querySelectorAll(selector)].some(
                (element) =>
                    element.checkVisibility() &&
                    (typeof text === "string"
                        ? element.textContent.includes(text)
                        : text.test(element.textContent)),
            );
        return this.page.waitForFunction(holds, [selector, text]).catch(async () => {
            const found = await this.page.locator(selector).allTextContents();
            assert.fail(`${selector} shows ${JSON.stringify(found)}, not ${text}`);
        });
    }
}

/** Collects script errors, dialogs and requests that leave `origin`. */
function watchForFaults(page, origin) {
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(`A script ran: ${dialog.message()}`));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(origin) || faults.push(request.url()));
    return faults;
}

/** Runs each scenario in a page of its own, so that none meets another's late requests. */
export async function runScenarios(scenarios) {
    const browser = await launchChromium();
    for (const {
        name,
        url,
        fragment = "",
        run,
        colorScheme = "light",
        viewport = { width: 1100, height: 900 },
        fails = false,
    } of scenarios) {
        await test(name, async (scenario) => {
            const page = await browser.newPage({ viewport, colorScheme });
            scenario.after(() => page.close());
            const faults = watchForFaults(page, `${new URL(url).origin}/`);
            await page.goto(`${url}#${fragment}`);
            await settled(page);
            await run(new ViewerPage(page), page);
            if (!fails) assert.deepEqual(faults, []);
            assert.equal(await page.locator("#banner").isVisible(), fails);
        });
    }
    await browser.close();
}

/** measure.js WEFT REPORT: opens the report, zooms and pans, and prints its figures as JSON. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { launchChromium, settled } from "../tests/browser.js";

const [weft, report] = process.argv.slice(2);
const MOVES = 200;

function peakMegabytes(pid) {
    return /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1000;
}

/** Runs in the page. It zooms in and out at changing places, with a pan after each step. */
async function wander(moves) {
    const plot = document.getElementById("plot");
    const box = plot.getBoundingClientRect();
    const drawn = [];
    performance.clearResourceTimings();
    performance.setResourceTimingBufferSize(4 * moves);
    for (let move = 0; move < moves; move++) {
        const clientX = box.left + ((move * 389) % box.width);
        const zoom = { ctrlKey: true, deltaY: move % 48 < 24 ? -240 : 240 };
        const pan = { shiftKey: true, deltaY: move % 4 === 1 ? 400 : -400 };
        const start = performance.now();
        plot.dispatchEvent(new PointerEvent("pointermove", { clientX, buttons: 1 }));
        plot.dispatchEvent(new WheelEvent("wheel", move % 2 ? pan : zoom));
        await new Promise((resolve) => {
            const observer = new MutationObserver(() => {
                if (plot.ariaBusy === "true") return;
                observer.disconnect();
                resolve();
            });
            observer.observe(plot, { attributes: true });
        });
        drawn.push(performance.now() - start);
        await new Promise((resolve) => setTimeout(resolve, 20));
    }
    const answers = performance.getEntriesByType("resource").map(({ duration }) => duration);
    return { drawn, answers };
}

const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
page.setDefaultTimeout(300_000);

const started = performance.now();
const seconds = () => (performance.now() - started) / 1000;
const server = spawn(weft, ["view", "--no-browser", report], {
    stdio: ["ignore", "pipe", "ignore"],
});
try {
    const [url] = await once(server.stdout, "data");
    await page.goto(String(url).trim());
    await page.waitForFunction(() => {
        const { width, height } = document.getElementById("plot");
        const context = document.getElementById("plot").getContext("2d");
        const column = context.getImageData(width / 2, 0, 1, height).data;
        // Lines and backgrounds are grey, and events are not.
        return column.some((red, i) => i % 4 === 0 && Math.abs(red - column[i + 2]) > 40);
    });
    const firstPaint = seconds();
    await settled(page);
    const complete = seconds();
    const moves = await page.evaluate(wander, MOVES);
    const serverPeak = peakMegabytes(server.pid);

    const session = await browser.newBrowserCDPSession();
    const { processInfo } = await session.send("SystemInfo.getProcessInfo");
    const renderers = processInfo.filter(({ type }) => type === "renderer");
    // Without the browser's own code, which is mapped from files and shared by every tab.
    const owned = ({ id }) => {
        const status = readFileSync(`/proc/${id}/status`, "utf8");
        return (+/RssAnon:\s*(\d+)/.exec(status)[1] + +/RssShmem:\s*(\d+)/.exec(status)[1]) / 1000;
    };
    const pageMemory = Math.max(...renderers.map(owned));

    await page.getByRole("tab", { name: "Summaries" }).click();
    await page.getByRole("button", { name: "NVTX Range Summary" }).click();
    await page.locator(".bars").waitFor();
    const summaryPeak = peakMegabytes(server.pid);
    console.log(
        JSON.stringify({ firstPaint, complete, ...moves, serverPeak, summaryPeak, pageMemory }),
    );
} finally {
    server.kill();
    await browser.close();
}

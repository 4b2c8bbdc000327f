/**
 * measure.js WEFT REPORT [panels]: opens the report, zooms and pans while the Why panel is worked
 * out, and prints its figures as JSON. With `panels`, it goes on to a summary and the findings.
 */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { startChromium } from "./chromium.js";

const [weft, report, panels] = process.argv.slice(2);
const MOVES = 300;

function megabytes(pid, ...fields) {
    const status = readFileSync(`/proc/${pid}/status`, "utf8");
    const kilobytes = (field) => Number(status.match(`${field}:\\s*(\\d+)`)[1]);
    return fields.reduce((sum, field) => sum + kilobytes(field), 0) * 1024e-6;
}

/** Runs in the page. Lines and backgrounds are grey, and events are not. */
function showsEvents() {
    const plot = document.getElementById("plot");
    const column = plot?.getContext("2d").getImageData(plot.width / 2, 0, 1, plot.height).data;
    return column?.some((red, i) => i % 4 === 0 && Math.abs(red - column[i + 2]) > 40);
}

/** Runs in the page. No panel opens until the index is complete. */
function showsEveryLane() {
    const isDrawn = document.getElementById("plot").ariaBusy !== "true";
    return isDrawn && document.querySelector("#tabs [aria-selected=true]") !== null;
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
    const answers = performance
        .getEntriesByType("resource")
        .filter(({ name }) => !name.includes("api/why"))
        .map(({ duration }) => duration);
    return { drawn, answers };
}

const page = await startChromium(1920, 1080);
async function until(condition) {
    while (!(await page.evaluate(condition))) await sleep(25);
}
const settled = () => until(() => !document.querySelector("[aria-busy=true]"));

// The browser's own start is not the viewer's.
await sleep(2000);
const started = performance.now();
const seconds = () => (performance.now() - started) / 1000;
const stdio = ["ignore", "pipe", "ignore"];
const server = spawn(weft, ["view", "--no-browser", report], { stdio });
try {
    const [url] = await once(server.stdout, "data");
    await page.open(String(url).trim());
    await until(showsEvents);
    const firstPaint = seconds();
    await until(showsEveryLane);
    const complete = seconds();

    // Without the browser's code, which is mapped from files and shared by every tab.
    const renderers = await page.rendererIds();
    let pagePeak = 0;
    const watcher = setInterval(() => {
        pagePeak = Math.max(
            pagePeak,
            ...renderers.map((id) => megabytes(id, "RssAnon", "RssShmem")),
        );
    }, 200);
    const moves = await page.evaluate(wander, MOVES).finally(() => clearInterval(watcher));
    await settled();
    const serverPeak = megabytes(server.pid, "VmHWM");
    const figures = { firstPaint, complete, ...moves, serverPeak, pagePeak };

    if (panels) {
        await page.evaluate(() => (location.hash = "panel=reports&report=nvtx_sum"));
        await until(() => document.querySelector(".bars") !== null);
        figures.summaryPeak = megabytes(server.pid, "VmHWM");
        await page.evaluate(() => (location.hash = "panel=findings"));
        await until(() => document.querySelector(".bars") === null);
        figures.findingsPeak = megabytes(server.pid, "VmHWM");
    }
    console.log(JSON.stringify(figures));
} finally {
    server.kill();
    await page.close();
}

/**
 * Drives Chromium through its debugging pipe. Playwright would have the page keep a copy of every
 * response, which would be measured as the page's memory.
 */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const FLAGS = `--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --remote-debugging-pipe`;

export async function startChromium(width, height) {
    const profile = mkdtempSync(join(tmpdir(), "weft-chromium-"));
    const flags = [...FLAGS.split(/\s+/), `--user-data-dir=${profile}`, "about:blank"];
    if (process.getuid() === 0) flags.push("--no-sandbox");
    const stdio = ["ignore", "ignore", "ignore", "pipe", "pipe"];
    const child = spawn(process.env.WEFT_CHROMIUM ?? "chromium", flags, { stdio });

    const waiting = [];
    let unread = "";
    child.stdio[4].setEncoding("utf8").on("data", (text) => {
        const messages = (unread + text).split("\0");
        unread = messages.pop();
        for (const message of messages.map((json) => JSON.parse(json)))
            waiting[message.id]?.(message);
    });
    const send = async (method, params, sessionId) => {
        child.stdio[3].write(
            JSON.stringify({ id: waiting.length, method, params, sessionId }) + "\0",
        );
        const { result, error } = await new Promise((resolve) => waiting.push(resolve));
        if (error || result.exceptionDetails) throw new Error(JSON.stringify(error ?? result));
        return result;
    };

    const { targetId } = await send("Target.createTarget", { url: "about:blank" });
    const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
    const metrics = { width, height, deviceScaleFactor: 1, mobile: false };
    await send("Emulation.setDeviceMetricsOverride", metrics, sessionId);
    return {
        open: (url) => send("Page.navigate", { url }, sessionId),
        async evaluate(code, ...values) {
            const expression = `(${code})(...${JSON.stringify(values)})`;
            const options = { expression, awaitPromise: true, returnByValue: true };
            return (await send("Runtime.evaluate", options, sessionId)).result.value;
        },
        async rendererIds() {
            const { processInfo } = await send("SystemInfo.getProcessInfo");
            return processInfo.filter(({ type }) => type === "renderer").map(({ id }) => id);
        },
        async close() {
            await Promise.all([once(child, "exit"), send("Browser.close")]);
            rmSync(profile, { recursive: true, maxRetries: 5 });
        },
    };
}

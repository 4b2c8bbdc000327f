/** Starts the system's Chromium. */

import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export function launchChromium() {
    const onPath = () => execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
    return chromium.launch({
        executablePath: process.env.WEFT_CHROMIUM ?? onPath(),
        args: ["--disable-gpu", "--disable-quic", "--disable-sync"],
    });
}

/** Waits until all that was asked for has arrived and is drawn. */
export function settled(page) {
    return page.locator("body:not(:has([aria-busy=true]))").waitFor();
}

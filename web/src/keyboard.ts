/** The keys. The list that "?" shows is in index.html. */

import type { Store } from "./store";
import type { Pointer } from "./timeline/pointer";

/** A tap moves this far, and a held key this far again every STRIDE_MS. */
const ZOOM_STRIDE = 1.4;
const PAN_STRIDE = 0.12;
const STRIDE_MS = 90;

export function listenToKeys(
    store: Store,
    pointer: Pointer,
    actions: Record<string, () => void>,
): void {
    // By position, so that the four keys keep their shape on any keyboard layout.
    const motions: Record<string, { zoom: number; pan: number } | undefined> = {
        KeyW: { zoom: -1, pan: 0 },
        KeyS: { zoom: 1, pan: 0 },
        KeyA: { zoom: 0, pan: -1 },
        KeyD: { zoom: 0, pan: 1 },
        ArrowLeft: { zoom: 0, pan: -1 },
        ArrowRight: { zoom: 0, pan: 1 },
    };
    const held = new Set<string>();

    const move = (code: string, strides: number): void => {
        const { zoom = 0, pan = 0 } = motions[code] ?? {};
        if (zoom) store.zoom(ZOOM_STRIDE ** (zoom * strides), pointer.anchor);
        if (pan) store.pan(PAN_STRIDE * pan * strides);
    };
    const glide = (code: string, since: number): void => {
        requestAnimationFrame((now) => {
            if (!held.has(code)) return;
            if (now > since) move(code, Math.min(1, (now - since) / STRIDE_MS));
            glide(code, Math.max(now, since));
        });
    };

    addEventListener("keydown", (event) => {
        const { code, key, target } = event;
        const typing = target instanceof HTMLElement && target.closest("input, select, dialog");
        if (typing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey)
            return;
        if (motions[code]) {
            if (!held.has(code)) {
                held.add(code);
                pointer.hover(null);
                move(code, 1);
                glide(code, performance.now() + STRIDE_MS);
            }
        } else if (actions[key]) {
            actions[key]();
        } else {
            return;
        }
        event.preventDefault();
    });
    addEventListener("keyup", ({ code }) => held.delete(code));
    addEventListener("blur", () => {
        held.clear();
    });
}

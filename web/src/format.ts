/** Numbers as people read them. */

const TIME_UNITS: [nanoseconds: number, name: string][] = [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
    [1, "ns"],
];

const formats = new Map<number, Intl.NumberFormat>();

export function formatNumber(value: number, decimals = 0): string {
    let format = formats.get(decimals);
    if (!format) {
        const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
        format = new Intl.NumberFormat("en-US", digits);
        formats.set(decimals, format);
    }
    return format.format(value);
}

export function counted(count: number, noun: string): string {
    return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function significant(value: number, digits: number): string {
    return String(Number(value.toPrecision(digits)));
}

function timeUnit(nanoseconds: number): [number, string] {
    return TIME_UNITS.find(([size]) => Math.abs(nanoseconds) >= size) ?? [1, "ns"];
}

export function formatDuration(nanoseconds: number, digits = 4): string {
    const [size, name] = timeUnit(nanoseconds);
    return `${significant(nanoseconds / size, digits)} ${name}`;
}

/** A moment, with just the digits that tell it from one `resolution` away. */
export function formatTime(time: number, resolution = 1): string {
    const [size, name] = timeUnit(Math.max(Math.abs(time), resolution));
    const decimals = Math.max(0, Math.ceil(Math.log10(size / resolution) - 1e-9));
    const [whole = "", fraction] = (time / size).toFixed(decimals).split(".");
    return `${whole}${fraction ? "." + fraction.replace(/(\d{3})(?=\d)/g, "$1 ") : ""} ${name}`;
}

export function formatValue(value: number, unit: string): string {
    const power = Math.min(4, Math.max(0, Math.floor(Math.log10(Math.abs(value)) / 3)));
    const prefix = ["", "k", "M", "G", "T"][power] ?? "";
    return `${significant(value / 1000 ** power, 3)} ${prefix}${unit}`.trim();
}

export function formatShare(part: number, whole: number): string {
    return `${formatNumber(whole ? (100 * part) / whole : 0, 1)}%`;
}

/** For comparing texts in either case, in any alphabet. */
export function folded(text: string): string {
    return text.toUpperCase().toLowerCase().normalize();
}

export function baseName(path: string): string {
    return path.slice(path.lastIndexOf("/") + 1);
}

export function clamp(value: number, low: number, high: number): number {
    return Math.max(low, Math.min(high, value));
}

// Values as JSON. `JSON.stringify` alone turns a Set into `{}` and NaN into `null`, and says nothing.

/** @type {(key: string, value: unknown) => unknown} */
function whole(key, value) {
  if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) return Number(value);
  const isLost = value instanceof Map || value instanceof Set || (typeof value === "number" && !Number.isFinite(value));
  if (isLost) throw new TypeError(`${value}${key && ` in \`${key}\``} has no JSON form; use an array, a plain object or a finite number`);
  return value;
}

/** @param {unknown} value */
export const toJson = (value) => JSON.stringify(value, whole);

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : (toJson(value) ?? ""));

// A rectangle is [centre x, centre y, width, height, degrees anticlockwise as seen], in the photo's pixels.

const RADIANS = Math.PI / 180;
export const SMALLEST = 2;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const direction = (from, to) => Math.atan2(from[1] - to[1], to[0] - from[0]) / RADIANS;

/** From a rectangle's own axes, which start at its centre, to the photo's. */
export function toPhoto([x, y, , , angle], [u, v]) {
  const cos = Math.cos(angle * RADIANS), sin = Math.sin(angle * RADIANS);
  return [x + u * cos + v * sin, y - u * sin + v * cos];
}

export const toOwn = (rectangle, [x, y]) => toPhoto([0, 0, 0, 0, -rectangle[4]], [x - rectangle[0], y - rectangle[1]]);

/** The point on a side or corner, given as -1, 0 or 1 along each of its axes. */
export const pointAt = (rectangle, [u, v]) => toPhoto(rectangle, [(u * rectangle[2]) / 2, (v * rectangle[3]) / 2]);

export const CORNERS = [[-1, -1], [1, -1], [1, 1], [-1, 1]];
export const SIDES = [[0, -1], [1, 0], [0, 1], [-1, 0]];

export function contains(rectangle, point, slack = 0) {
  const [u, v] = toOwn(rectangle, point);
  return Math.abs(u) <= rectangle[2] / 2 + slack && Math.abs(v) <= rectangle[3] / 2 + slack;
}

export const between = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2, Math.abs(a[0] - b[0]), Math.abs(a[1] - b[1]), 0];

/** Along the line from `a` to `b`, and as wide as it must be to reach `edge`. */
export function along(a, b, edge) {
  const axis = [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2, distance(a, b), 0, direction(a, b)];
  return axis.with(3, 2 * Math.abs(toOwn(axis, edge)[1]));
}

/** With one side or corner pulled to `point`, while the opposite one stays. */
export function resized(rectangle, handle, point) {
  const own = toOwn(rectangle, point);
  const size = [0, 1].map((i) => (handle[i] ? Math.max(handle[i] * own[i] + rectangle[2 + i] / 2, SMALLEST) : rectangle[2 + i]));
  return [...toPhoto(rectangle, [0, 1].map((i) => (handle[i] * (size[i] - rectangle[2 + i])) / 2)), ...size, rectangle[4]];
}

/** An upright one is cut to the photo. A turned one keeps its centre in it. */
export function within([x, y, width, height, angle], size) {
  const inside = (point) => point.map((value, i) => clamp(value, 0, size[i]));
  angle = Math.round((angle - 360 * Math.round(angle / 360)) * 100) / 100;
  if (angle) return [...inside([x, y]), width, height, angle];
  return between(inside([x - width / 2, y - height / 2]), inside([x + width / 2, y + height / 2]));
}

/** Moved as far as the photo's edges allow. */
export function moved(rectangle, shift, size) {
  const reach = (i) => (rectangle[4] ? 0 : rectangle[2 + i] / 2);
  return [...[0, 1].map((i) => clamp(rectangle[i] + shift[i], reach(i), size[i] - reach(i))), ...rectangle.slice(2)];
}

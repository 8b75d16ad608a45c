// Line icons on a 24 by 24 grid.

import { svg } from "../dom.js";

const PATHS = {
  import: "M12 15V4M8 8l4-4 4 4M4 14v4a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-4",
  train: "M4 4v16h16M8 16c2-7 5-9 12-9",
  ask: "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0M16 16l4.5 4.5",
  discover: "M12 3c1 6 3 8 9 9-6 1-8 3-9 9-1-6-3-8-9-9 6-1 8-3 9-9z",
  facts: "M4 5h16v14H4zM4 10h16M10 5v14",
  models: "M12 4l9 5-9 5-9-5zM3 14.5l9 5 9-5",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

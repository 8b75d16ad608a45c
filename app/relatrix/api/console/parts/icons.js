// Line icons on a 24 by 24 grid.

import { svg } from "../dom.js";

const PATHS = {
  file: "M7 3h7l5 5v11a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM14 3v5h5M9 14.5l2 2 4-4",
  import: "M12 15V4M8 8l4-4 4 4M4 14v4a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-4",
  train: "M4 4v16h16M8 16c2-7 5-9 12-9",
  ask: "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0M16 16l4.5 4.5",
  discover: "M12 3c1 6 3 8 9 9-6 1-8 3-9 9-1-6-3-8-9-9 6-1 8-3 9-9z",
  tables: "M4 5h16v14H4zM4 10h16M4 14.5h16M10 5v14",
  facts: "M3 17a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0M16 7a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0M7.5 15.5l9-7",
  duplicates: "M9 9h11v11H9zM15 9V4H4v11h5",
  forecasts: "M3 17l5-5 4 3M15 12l1-1M18 9l3-3M17 6h4v4",
  jobs: "M4 12a8 8 0 1 0 16 0 8 8 0 1 0-16 0M12 7.5V12l3 2",
  graphs: "M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z",
  models: "M12 4l9 5-9 5-9-5zM3 14.5l9 5 9-5",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

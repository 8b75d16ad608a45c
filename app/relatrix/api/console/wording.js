// The service words its messages for programs. Here they keep their cause, and lose the advice that names a field.

const BY_CODE = {
  missing_key: "This service needs a key.",
  insufficient_scope: "Your key may not do this.",
  unknown_graph: "This graph has been deleted, so nothing was changed.",
  unknown_model: "That model has been deleted.",
  unknown_job: "That job is gone. It may have been deleted with its graph, or have ended too long ago.",
  cut_short: "The time limit cut the training short. Train again with more time.",
  internal_error: "Something went wrong in the service. Its log says more.",
  no_text_encoder: "The text model was not available, so texts were compared by their words and letters alone.",
  text_cut_short: "The time limit left no time for the text model, so texts were compared by their words and letters.",
  no_search: "No search for duplicates has compared these yet. Start one under Duplicates.",
  queue_full: "Too many jobs are waiting. Try again later, or cancel some.",
  too_costly: "That is more work than the service allows for one request. Ask for less at a time.",
  not_as_expected: "Someone has changed this meanwhile, so your change was not stored.",
};
const QUOTED = /(?<![\p{L}\p{N}])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?![\p{L}\p{N}])/gu;
const FOR_PROGRAMS =
  /\b[a-z_]+=|\b[Pp]ass\b|\b(?:GET|POST) |\/docs|\b(?:mode|model) \0|max_seconds|RELATRIX_|%2B|`matrix_size`/;

/**
 * A message's `cause` for people, and the `advice` that was taken out of it. Users' own text, which stands in quotes,
 * is never taken for either. `labels` has the screen's words for the fields that a cause may name.
 */
export function reword({ code, detail }, labels = {}) {
  if (Object.hasOwn(BY_CODE, code ?? "")) return { cause: BY_CODE[code], advice: [] };
  const [quotes, advice] = [[], []];
  const keep = (clause) => !(FOR_PROGRAMS.test(clause) && advice.push(clause));
  const kept = detail
    .replace(QUOTED, (quote) => `\0${quotes.push(quote) - 1}\0`)
    .replace(/ \((?!layout=)[^()]*\)/g, (aside) => (keep(aside) ? aside : ""))
    .split(/(?<=[.;?]) (?=\S)/)
    .filter(keep)
    .join(" ")
    .replace(/;$/, ".")
    .replace(/^([a-z_]+)(?:\[\d+\])?(?:\.\w+)*: (.)/, (_, field, first) =>
      Object.hasOwn(labels, field) ? `${labels[field]}: ${first}` : first.toUpperCase(),
    )
    .replace(/`([^`]+)`/g, (_, field) => `“${Object.hasOwn(labels, field) ? labels[field] : field}”`)
    .replaceAll("Model version", "Model")
    .replace("Post or import", "Import");
  const restored = (text, quote) => text.replace(/\0(\d+)\0/g, (_, at) => quote(quotes[at]));
  return {
    cause: restored(
      kept || "That setting cannot be used as it is.",
      (quote) => `“${quote.slice(1, -1).replace(/\\([\\'"])/g, "$1")}”`,
    ),
    advice: advice.map((clause) => restored(clause, (quote) => quote)),
  };
}

export const said = (message) => (message.detail === undefined ? message.message : reword(message).cause);

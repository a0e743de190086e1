// Which classes some typed words mean, and which class a digit means.

const NEGATION = /^([a-z]{2,4}|(not?|non|never) )$/;

const loosely = (text) =>
  text
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .trim();

/** As the server compares names: two classes cannot differ only in case and spacing. */
export const isSameName = (first, second) => {
  const fold = (name) => name.normalize("NFC").toLowerCase().replace(/\s+/g, " ").trim();
  return fold(first) === fold(second);
};

/** How many letters must be added, dropped, changed or swapped with a neighbour. */
function editDistance(first, second) {
  const table = [Array.from({ length: second.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= first.length; i += 1) {
    table[i] = [i];
    for (let j = 1; j <= second.length; j += 1) {
      const changed = table[i - 1][j - 1] + (first[i - 1] === second[j - 1] ? 0 : 1);
      const isSwap = i > 1 && j > 1 && first[i - 1] === second[j - 2] && first[i - 2] === second[j - 1];
      const swapped = isSwap ? table[i - 2][j - 2] + 1 : Infinity;
      table[i][j] = Math.min(table[i - 1][j] + 1, table[i][j - 1] + 1, changed, swapped);
    }
  }
  return table[first.length][second.length];
}

function isMisspelt(typed, name) {
  // `level 3` is no slip for `level 4`.
  if (typed.replace(/\D/g, "") !== name.replace(/\D/g, "")) return false;
  const slips = Math.min(2, Math.floor(typed.length / 4));
  return Math.abs(typed.length - name.length) <= slips && editDistance(typed, name) <= slips;
}

/** Whether one is the other with a prefix or a "not", as `irrelevant` and `not spam` are. */
function mayBeOpposites(first, second) {
  const [short, long] = first.length < second.length ? [first, second] : [second, first];
  const added = long.length - short.length;
  return [...long.matchAll(/(?<=^| )/g)].some(
    ({ index }) =>
      NEGATION.test(long.slice(index, index + added)) &&
      long.slice(0, index) + long.slice(index + added) === short,
  );
}

/** The options that the typed words find: by name first, then by description, then misspelt. */
export function found(options, typed) {
  const whole = loosely(typed);
  const words = whole.split(" ");
  const holdsAll = (text) => words.every((word) => loosely(text).includes(word));
  const isClose = (name) => {
    const own = loosely(name).split(" ");
    const isNear = (word) => own.some((each) => each.includes(word) || isMisspelt(word, each));
    return isMisspelt(whole, loosely(name)) || words.every(isNear);
  };
  const tests = [
    ({ name }) => name === typed,
    ({ name }) => isSameName(name, typed),
    ({ name }) => loosely(name) === whole,
    ({ isNone }) => isNone && whole === "none",
    ({ name, isNone }) => !isNone && holdsAll(name),
    ({ name, isNone }) => isNone && whole !== "no" && name.toLowerCase().startsWith(whole),
    ({ name, description, isNone }) => !isNone && holdsAll(`${name} ${description}`),
    ({ name, isNone }) => !isNone && isClose(name),
  ];
  // The second class that someone types is often the opposite of the first.
  const offered = options.filter(({ name }) => !mayBeOpposites(whole, loosely(name)));
  return [...new Set(tests.flatMap((test) => offered.filter(test)))];
}

/**
 * What the digit keys do. They choose by position, unless classes are named by numbers.
 *
 * Then a digit means the class of that number. If that is not clear after one digit, as with the
 * classes 1 and 10, digits are typed like letters.
 */
export function digitMeaning(names) {
  if (!names.some((name) => /^(\d\b|-?[\d.,]+$)/.test(name))) return "position";
  const numbered = names.filter((name) => /^\d/.test(name));
  const areSingle = numbered.every((name) => /^\d(?![.,]?\d)/.test(name));
  const areDistinct = new Set(numbered.map((name) => name[0])).size === numbered.length;
  return areSingle && areDistinct ? "name" : "typing";
}

// Works out what a person changed in a form.

const isObject = (value) => value?.constructor === Object;
const differ = (one, other) => JSON.stringify(one) !== JSON.stringify(other);
const keysUnlike = (one, other) => Object.fromEntries(Object.entries(one).filter(([key, value]) => differ(value, other[key])));

// An update's `input` and `original`. By the second, the server tells which keys and items are to go.
export function editOf(drawn, edited) {
  const [input, original] = [keysUnlike(edited, drawn), {}];
  for (const [name, value] of Object.entries(input)) {
    const was = drawn[name];
    if (isObject(value) && isObject(was)) [input[name], original[name]] = [keysUnlike(value, was), keysUnlike(was, value)];
    else if (Array.isArray(value)) original[name] = was;
  }
  return { input, original };
}

// What the dashboard's tests do in more than one file.

/** Enters values in the filters, by their labels, and applies them. */
export async function filter(page, values) {
  const form = page.getByRole("form", { name: "Filters" });
  for (const [label, value] of Object.entries(values)) {
    await (label === "Type" ? form.getByLabel(label).selectOption(value) : form.getByLabel(label).fill(value));
  }
  await form.getByRole("button", { name: "Filter" }).click();
}

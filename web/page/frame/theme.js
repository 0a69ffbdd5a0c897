// Light or dark: the system's choice, unless the reader has asked for the other.

const THEME = "rollcall.theme";
const { dataset } = document.documentElement;

export const restoreTheme = () => (dataset.theme = localStorage.getItem(THEME) ?? "");

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, next === system ? "" : next);
  restoreTheme();
}

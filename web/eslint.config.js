import javascript from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default typescript.config(
    javascript.configs.recommended,
    {
        files: ["src/**/*.ts"],
        extends: typescript.configs.strictTypeChecked,
        languageOptions: { parserOptions: { project: true, tsconfigRootDir: "." } },
        rules: {
            "@typescript-eslint/explicit-function-return-type": [
                "error",
                { allowExpressions: true },
            ],
            "no-restricted-properties": [
                "error",
                ...markupSinks.map((property) => ({ property, message: "Names must stay text." })),
            ],
        },
    },
    {
        // These run in Node.js, and hand functions to the page.
        files: ["tests/**/*.js", "bench/**/*.js"],
        languageOptions: { globals: { ...globals.node, ...globals.browser } },
    },
);

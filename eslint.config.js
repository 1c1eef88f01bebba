import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import importX, { createNodeResolver } from 'eslint-plugin-import-x';
import globals from 'globals';
import tseslint from 'typescript-eslint';

const UP = (...floors) => ({ regex: `^(\\.\\./)+(${floors.join('|')})/`, message: 'Imports go down, never up.' });
const PAST_A_DOOR = { regex: '/processors/\\w+/(?!index\\.js$)', message: 'Use the door of the processor, index.ts.' };
const SIDEWAYS = {
  regex: '^(\\.\\./)+(processors|requests|matching|packing|dispatch)/',
  message: 'Processors speak to each other through messages alone.',
};
const I_O = {
  regex:
    '^(mongodb|ioredis|kafkajs|node:(fs|net|http).*)$|/src/(kafka|mongo|redis)/|^\\.\\./(?!(records|request|package)\\.js|\\.\\./)',
  message: 'Rules are pure.',
};

/** The linter's own rule does not look at import(), so the same patterns are given to a second one. */
const refuse = (files, patterns, ignores = []) => ({
  files,
  ignores,
  rules: {
    'no-restricted-imports': ['error', { patterns }],
    'no-restricted-syntax': [
      'error',
      ...patterns.map(({ regex, message }) => ({
        selector: `ImportExpression[source.value=/${regex.replaceAll('/', '\\x2f')}/]`,
        message,
      })),
    ],
  },
});

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['{apps,src,processors,local,bench}/**/*.{ts,tsx}'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] } },
  {
    files: ['{apps,src,processors,local,bench}/**/*.{ts,tsx}'],
    plugins: { 'import-x': importX },
    settings: {
      'import-x/extensions': ['.ts', '.tsx', '.js'],
      'import-x/resolver-next': [createNodeResolver({ extensionAlias: { '.js': ['.ts', '.tsx', '.js'] } })],
    },
    rules: { 'import-x/no-cycle': ['error', { ignoreExternal: true }] },
  },
  refuse(['src/**'], [UP('processors', 'apps', 'local')]),
  refuse(['processors/**'], [UP('apps', 'local'), SIDEWAYS]),
  refuse(['processors/*/rules/**'], [UP('apps', 'local'), SIDEWAYS, I_O]),
  refuse(['{apps,local,bench}/**'], [PAST_A_DOOR]),
  // Only the command line plugs local/ in, and in one file.
  refuse(['apps/**'], [PAST_A_DOOR, UP('local')], ['apps/cli/commands/local.ts']),
  // Chai's assertions are expressions.
  { files: ['test/**'], rules: { '@typescript-eslint/no-unused-expressions': 'off' } },
);

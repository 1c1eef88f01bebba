import type { Command } from 'commander';

export function addStatusCommands(program: Command): void {
  void program;
}

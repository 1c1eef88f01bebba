import type { Command } from 'commander';

export function addInspectionCommands(program: Command): void {
  void program;
}

import { inject } from 'vitest';
import { openReader } from '../../src/transport/socket/open-reader.js';

/** This test file's reader: the kernel's where the host has it, or the portable one. */
export const { reader } = await openReader(inject('timestamps'));

export const hasKernelTimestamps = reader.source === 'kernel';

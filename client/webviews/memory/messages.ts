// What the page is told and tells. server/tensorwise/live/memory/view.py words the view.

import type { Location } from "vscode-languageclient/node";

export interface View {
  leaks: Leak[];
  devices: Device[];
  notes: string[];
}

export interface Leak {
  path: string;
  text: string;
  places: Place[];
}

export interface Place {
  label: string;
  location: Location;
  fixable: boolean;
}

export interface Device {
  name: string;
  capacity: string;
  figures: { label: string; hint: string; size: string; change: string }[];
  since: string;
  chart: Stop[];
  kinds: (Part & { hint: string })[];
  holders: Holder[];
  more: string;
}

export interface Stop {
  allocated: number;
  reserved: number | null;
  label: string;
}

export interface Part {
  kind: string;
  label: string;
  size: string;
  /** Of the device's allocated memory, from 0 to 1. */
  share: number;
}

export interface Holder extends Part {
  path: string;
  scope: string;
  members: { path: string; tensor: string; size: string }[];
  more: string;
}

export type ToPage = { view: View } | { notice: string };

export type FromPage = "ready" | { leak: number; place: number; fix: boolean };

// The types that the page's modules share. Only the type check reads this folder.

/** What an element can hold. Null, undefined and false stand for nothing. */
type Child = Node | string | number | null | undefined | false | Child[];

type Listeners = {
  [Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => void;
};
type Attributes = Listeners & { style?: Partial<CSSStyleDeclaration>; [name: string]: unknown };

/** The element that a selector such as "a.card" makes. */
type ElementOf<Selector> = Selector extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : Selector extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Selector]
    : HTMLElement;

/** The parameters of an address. One without a value is left out. */
type Query = Record<string, string | number | boolean | null | undefined>;
type Params = Record<string, string>;

/** The address `#/page/id?parameters`. */
interface Place {
  page: string;
  id: string;
  parameters: Params;
}

interface Page {
  title: string;
  /** Of several, one is enough. */
  scope: string | string[];
  build: (place: Place, signal: AbortSignal) => Element | Promise<Element>;
  /** The page whose link is marked in the navigation, if this one has no link of its own. */
  under?: string;
}

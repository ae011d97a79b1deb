/**
 * The types of the drawing API. Positions are in plot coordinates: the unit square, with x right and y up.
 *
 * @typedef {[number | null, number | null]} Interval null is unbounded
 * @typedef {{label: number, x: Interval, y: Interval}} Box
 * @typedef {{from: number, to: number}} AxisRange
 * @typedef {object} Axis
 * @property {string} name
 * @property {string} kind
 * @property {number[]} edges the positions that the sides of a box snap to
 * @property {{at: number, label: string}[]} ticks
 * @property {(AxisRange & {label: string})[]} bands
 * @property {AxisRange | null} missing
 * @typedef {{x: Axis, y: Axis, points: [number, number, number][]}} View
 * @typedef {object} Board
 * @property {View} plot
 * @property {string} target
 * @property {string[]} classes
 * @property {number} min_accuracy
 * @property {number} min_coverage
 * @property {number} max_boxes
 * @typedef {{percent: number, amount: string, uses_test_rows: boolean}} Bonus paid for an accuracy of at least `percent`
 * @typedef {{earned: boolean, message: string}} BonusResult
 * @typedef {object} Task
 * @property {number} id
 * @property {Box[]} boxes
 * @property {number} revision
 * @property {number} seconds
 * @property {Record<string, number>} telemetry
 * @property {boolean} can_swap
 * @property {number} wait_seconds
 * @property {number} effort_edits
 * @property {Bonus | null} bonus
 * @typedef {{code: string | null, instructions: string, redirect_url: string}} Ending
 * @typedef {object} Screen
 * @property {string} stage
 * @property {number} plots
 * @property {number} done
 * @property {Board | null} board
 * @property {Task | null} task
 * @property {Ending | null} ending
 * @property {BonusResult | null} bonus_result of the previous task
 * @typedef {{accuracy: number | null, coverage: number, passes: boolean, missing: string}} Score
 * @typedef {(boxes: Box[]) => Promise<Score>} FetchScore
 * @typedef {{x: number, y: number}} Point
 */
export {};

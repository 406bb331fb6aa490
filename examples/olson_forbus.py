"""The worked examples of Olson and Forbus, "Normative Testimony and Belief Functions". It needs no servers."""

from math import isclose

from normfusion import Evidence, as_reliable_as_me, fuse
from normfusion.testing import BlockingMemoryClient
from normfusion.theory.calculus import derive


def said(status, reliability):
    evidence = Evidence()
    evidence.add(status, reliability)
    return evidence


def focal(evidence):
    return {status: round(mass, 4) for status, mass in evidence.mass().items() if mass > 1e-9}


def show(name, ours, printed, tolerance=2e-4):
    print(f"  {name:24} {ours:.4f}   the paper: {printed}")
    assert isclose(ours, printed, abs_tol=tolerance)


print("Hypothesis 1, As Reliable as Me, on a made-up log of the hearer's own truthfulness:")
log = [("at the library", n < 9) for n in range(10)] + [("in front of the boss", n < 3) for n in range(10)]
print(" ", reliability := as_reliable_as_me(log))

print("\nTable 1, the products before normalising:")
mary, demarcus = (
    said("omissible", reliability["at the library"]),
    said("obligatory", reliability["in front of the boss"]),
)
m1, m2 = mary.mass(), demarcus.mass()
show("empty set", m1["omissible"] * m2["obligatory"], 0.27)
show("obligatory", m1["unknown"] * m2["obligatory"], 0.03)
show("omissible", m1["omissible"] * m2["unknown"], 0.63)
show("unknown", m1["unknown"] * m2["unknown"], 0.07)

print("\nSection 5.1, fused. The paper's figures are off in the fourth place:")
flarps = fuse(mary, demarcus)
for status, printed in ("omissible", 0.8631), ("obligatory", 0.0412), ("unknown", 0.0957):
    show(f"m({status})", flarps.mass()[status], printed)
show("Pl(omissible)", flarps.intervals()["omissible"][1], 0.9588)

print("\nSection 5.2:")
print("  Even a certain Mary is no dictator:", focal(fuse(said("omissible", 1), demarcus)))
print("  Ruminating on her changes nothing: ", focal(fuse(flarps, mary)))
assert fuse(flarps, mary).mass() == flarps.mass()

with BlockingMemoryClient(reliability=reliability) as client:
    where = {"population": "Flarps", "behavior": "wearing shoes", "context": "in public"}
    client.send({"speaker": "Mary", "status": "omissible", "discourse": "at the library"} | where)
    client.send({"speaker": "Demarcus", "status": "obligatory", "discourse": "in front of the boss"} | where)
    why = client.explain(**where)
    print("\nSection 5.3, truth. Believed:", why.frame.believed)
    show("K", why.conflict, 0.27)
    show("(Bel + Pl) / 2", why.norms[-1].score, round((0.8631 + 0.9588) / 2, 4))
    assert why.frame.believed == ["omissible"]

    print("\nSection 6.1, Theorems 2 to 4:")
    for status in "obligatory", "optional", "impermissible":
        print(*(f"  {derivation}" for derivation in derive(status)), sep="\n")

    print("\nNothing is inherited, but an audit points it out:")
    for behavior, status in ("harming", "impermissible"), ("war", "permissible"):
        client.send({"speaker": "Mary", "population": "Flarps", "behavior": behavior, "status": status})
    (finding,) = client.audit("Flarps", [("war", "harming")])
    print(f"  {finding.kind}: harming is {finding.status}, war entails it, and war is {finding.conclusion.believed[0]}")

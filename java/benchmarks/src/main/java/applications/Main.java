package applications;

import java.util.List;
import java.util.function.Function;
import programs.Agreement;
import programs.Entry;
import programs.Harness;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Times the applications, and checks each against a run of the same code on the JVM. {@link Harness} has the options. */
public final class Main {
    private static final List<Entry> ALL = List.of(
            entry("fm_receiver", FmReceiver::new),
            entry("speech_lpc", SpeechLpc::new),
            entry("canny", Canny::new),
            entry("stereo_sgm", StereoSgm::new),
            entry("pair_hmm", PairHmm::new),
            entry("kmer_spectrum", KmerSpectrum::new),
            entry("value_at_risk", ValueAtRisk::new),
            entry("backtest", Backtest::new),
            entry("shallow_water", ShallowWater::new),
            entry("ising", Ising::new),
            entry("triangles", Triangles::new),
            entry("shortest_paths", ShortestPaths::new),
            entry("min_hash", MinHash::new),
            entry("csv_load", CsvLoad::new),
            entry("gaussian_mixture", GaussianMixture::new),
            entry("crf_tagger", CrfTagger::new),
            entry("pulse_doppler", PulseDoppler::new),
            entry("mel_cepstrum", MelCepstrum::new),
            entry("tomography", Tomography::new),
            entry("demons_registration", DemonsRegistration::new),
            entry("variant_caller", VariantCaller::new),
            entry("american_put", AmericanPut::new),
            entry("particle_in_cell", ParticleInCell::new),
            entry("gene_circuit", GeneCircuit::new),
            entry("communities", Communities::new),
            entry("click_funnel", ClickFunnel::new),
            entry("text_search", TextSearch::new),
            entry("recommender", Recommender::new),
            entry("lomb_scargle", LombScargle::new),
            entry("tone_mapping", ToneMapping::new),
            entry("matrix_profile", MatrixProfile::new),
            entry("motif_scan", MotifScan::new),
            entry("credit_tranches", CreditTranches::new),
            entry("geofences", Geofences::new),
            entry("core_numbers", CoreNumbers::new),
            entry("as_of_join", AsOfJoin::new),
            entry("name_matching", NameMatching::new),
            entry("optimal_transport", OptimalTransport::new),
            entry("ring_roads", RingRoads::new),
            entry("quantile_normalisation", QuantileNormalisation::new),
            entry("star_stack", StarStack::new),
            entry("partial_charges", PartialCharges::new),
            entry("runoff_ensemble", RunoffEnsemble::new),
            entry("skinned_mesh", SkinnedMesh::new),
            entry("tree_support", TreeSupport::new),
            entry("storm_reinsurance", StormReinsurance::new),
            entry("boosted_trees", BoostedTrees::new),
            entry("trace_report", TraceReport::new),
            entry("rice_codec", RiceCodec::new),
            entry("cable_network", CableNetwork::new),
            entry("rover_control", RoverControl::new),
            entry("flow_shop", FlowShop::new),
            entry("velocity_analysis", VelocityAnalysis::new),
            entry("vesselness", Vesselness::new),
            entry("frame_doubling", FrameDoubling::new),
            entry("read_mapper", ReadMapper::new),
            entry("autocallable", Autocallable::new),
            entry("cointegration", Cointegration::new),
            entry("sloshing_tank", SloshingTank::new),
            entry("town_epidemic", TownEpidemic::new),
            entry("harmonic_centrality", HarmonicCentrality::new),
            entry("customer_segments", CustomerSegments::new),
            entry("collocations", Collocations::new),
            entry("keyword_spotter", KeywordSpotter::new),
            entry("ldpc_decoder", LdpcDecoder::new),
            entry("hog_detector", HogDetector::new),
            entry("scan_alignment", ScanAlignment::new),
            entry("peptide_search", PeptideSearch::new),
            entry("qaoa_max_cut", QaoaMaxCut::new),
            entry("pressure_multigrid", PressureMultigrid::new),
            entry("photon_dose", PhotonDose::new),
            entry("hamiltonian_chains", HamiltonianChains::new),
            entry("letter_model", LetterModel::new),
            entry("metric_rollup", MetricRollup::new),
            entry("smooth_numbers", SmoothNumbers::new),
            entry("feeder_flow", FeederFlow::new),
            entry("ultrasound_image", UltrasoundImage::new),
            entry("dehaze", Dehaze::new),
            entry("solar_terrain", SolarTerrain::new),
            entry("association_scan", AssociationScan::new),
            entry("bond_spreads", BondSpreads::new),
            entry("card_fraud", CardFraud::new),
            entry("wildfire_risk", WildfireRisk::new),
            entry("pylon_reliability", PylonReliability::new),
            entry("who_to_follow", WhoToFollow::new),
            entry("basket_affinity", BasketAffinity::new),
            entry("word_alignment", WordAlignment::new),
            entry("gaussian_process", GaussianProcess::new),
            entry("heart_rhythm", HeartRhythm::new),
            entry("page_skew", PageSkew::new),
            entry("clay_render", ClayRender::new),
            entry("taxon_profile", TaxonProfile::new),
            entry("gas_storage", GasStorage::new),
            entry("claims_reserve", ClaimsReserve::new),
            entry("call_centre", CallCentre::new),
            entry("weld_cooling", WeldCooling::new),
            entry("disruption_index", DisruptionIndex::new),
            entry("stock_allocation", StockAllocation::new),
            entry("spell_checker", SpellChecker::new),
            entry("sparse_codes", SparseCodes::new));

    private Main() {}

    public static void main(String[] args) {
        Harness.run(ALL, args);
    }

    private static Entry entry(String name, Function<Boolean, Problem> factory) {
        return new Entry(name, large -> {
            Problem problem = factory.apply(large);
            return new Job(
                    problem.tasks(new TaskGraph(name)),
                    () -> {
                        Problem fresh = factory.apply(large);
                        fresh.onJvm();
                        return Agreement.holds(name, problem.results(), fresh.results(), problem.tolerance());
                    },
                    problem.results());
        });
    }
}
